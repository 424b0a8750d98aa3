"""Adding documents to a fleet's collections, and removing them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PureWindowsPath

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Invalid, NotFound
from apps.core.text import clip, one_line, storable
from apps.fleets.models import Fleet
from apps.knowledge import formats, passages
from apps.knowledge.models import Collection, Document, Passage
from apps.knowledge.words import indexed

MAX_NAME_CHARACTERS = 255
MAX_PASSAGES = 20_000

_COLLECTION_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Upload:
    """What became of one file: it has either a document or a refusal."""

    name: str
    document: Document | None = None
    refusal: str = ""
    replaced: bool = False


def add_documents(fleet: Fleet, collection: str, files: Iterable[tuple[str, bytes]], *, actor: Actor) -> list[Upload]:
    """Stores each readable file, in place of any document of the same name. A refused file changes nothing."""
    if not _COLLECTION_NAME.fullmatch(collection):
        raise Invalid(f"{clip(collection, 80)!r} is not a collection's name. Use up to 64 of a to z, digits, - and _.")
    uploads: list[Upload] = []
    for path, data in files:
        name = _file_name(path)
        try:
            if len(name) > MAX_NAME_CHARACTERS:
                raise Invalid(f"The file's name is longer than {MAX_NAME_CHARACTERS} characters.")
            if any(earlier.document and earlier.name == name for earlier in uploads):
                raise Invalid("Another file in this upload has the same name. Rename one of them.")
            uploads.append(_store(fleet, collection, name, len(data), _passages(name, data), actor))
        except Invalid as refusal:
            uploads.append(Upload(name, refusal=str(refusal)))
    return uploads


def remove_document(fleet: Fleet, collection: str, name: str, *, actor: Actor) -> None:
    collection, name = storable(collection), _file_name(name)
    with write_transaction(("knowledge", fleet.pk)):
        holder = Collection.objects.select_for_update().filter(fleet=fleet, name=collection).first()
        if holder is None or not holder.documents.filter(name=name).delete()[0]:
            raise NotFound(f"The collection {collection!r} has no document {name!r}.")
        if not holder.documents.exists():
            holder.delete()
        audit.record(actor, "document.remove", fleet=fleet.slug, subject=f"{collection}/{name}")


def _file_name(path: str) -> str:
    """Without the folders that some browsers send, and with a Mac's decomposed accents joined."""
    return unicodedata.normalize("NFC", one_line(PureWindowsPath(path).name))


def _passages(name: str, data: bytes) -> list[Passage]:
    rows: list[Passage] = []
    for excerpt in passages.split(formats.read(name, data)):
        if len(rows) == MAX_PASSAGES:
            raise Invalid(f"The file has more than {MAX_PASSAGES:,} sections. Split it into parts.")
        heading_words, content_words = indexed(excerpt.heading, excerpt.content)
        rows.append(
            Passage(
                heading=excerpt.heading,
                page=excerpt.page,
                content=excerpt.content,
                heading_words=heading_words,
                content_words=content_words,
            )
        )
    return rows


def _store(fleet: Fleet, collection: str, name: str, size: int, rows: list[Passage], actor: Actor) -> Upload:
    with write_transaction(("knowledge", fleet.pk)):
        holder, _ = Collection.objects.select_for_update().get_or_create(fleet=fleet, name=collection)
        details = {"size": size, "uploaded_by": actor.name, "uploaded_at": clock.now()}
        document, created = holder.documents.update_or_create(name=name, defaults=details)
        document.passages.all().delete()
        for row in rows:
            row.document = document
        Passage.objects.bulk_create(rows, batch_size=500)
        action = "document.add" if created else "document.replace"
        audit.record(actor, action, fleet=fleet.slug, subject=f"{collection}/{name}")
    return Upload(name, document, replaced=not created)
