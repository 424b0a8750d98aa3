"""What holds an erasure's text. Excerpts are read when they are asked for, and never stored."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy

from apps.accounts.audit import Actor
from apps.core.text import as_text, storable
from apps.erasure import erasures
from apps.erasure.models import Erasure, Kind
from apps.erasure.rules import Eraser
from apps.erasure.sweep import eraser_for
from apps.erasure.tables import BY_NAME, TABLES
from apps.fleets.models import Fleet
from apps.privacy.secrets import mask

OUT_OF_REACH = [
    gettext_lazy("Backups, and anything that was downloaded or exported."),
    gettext_lazy("Messages that were already sent to Slack, by mail or to a webhook."),
    gettext_lazy("Spans that were exported to another service, and the logs of fleetdash and of your proxy."),
    gettext_lazy("What the model's provider, and the services behind the tools, were sent."),
    gettext_lazy("Other fleets, and the accounts of the people who sign in."),
    gettext_lazy("Other spellings, and parts of the text. Erase a name, an address and a number one by one."),
    gettext_lazy("Whatever arrives later: a page, a tool or a person can bring the text back."),
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    count: int
    excerpt: tuple[str, str, str] | None = None


def counted(counts: dict[str, int]) -> list[Finding]:
    return [Finding(kind, counts[kind]) for kind in Kind if counts.get(kind)]


def with_excerpts(erasure: Erasure) -> list[Finding]:
    progress, eraser = erasures.progress_of(erasure), eraser_for(erasure.fleet, erasures.needle_of(erasure))
    found = counted(progress.found)
    return [Finding(it.kind, it.count, _excerpt(eraser, *progress.examples[it.kind])) for it in found]


def _excerpt(eraser: Eraser, table_name: str, pk: str) -> tuple[str, str, str] | None:
    table = BY_NAME[table_name]
    values = [value for row in table.rows([pk]) for value in table.shown(row, table.changes(eraser, row)).values()]
    return next(filter(None, map(eraser.needle.excerpt, _strings_in(values))), None)


def _strings_in(value: Any) -> Iterator[str]:
    """The innermost first, as they read best."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
    yield as_text(value)


def export(erasure: Erasure, *, actor: Actor) -> StreamingHttpResponse:
    """Every record that holds the text now, as JSON Lines. It is sent while it is searched for."""
    eraser = eraser_for(erasure.fleet, erasures.needle_of(erasure))
    erasures.note(erasure, "erasure.export", actor=actor)
    disposition = content_disposition_header(as_attachment=True, filename=f"erasure-{erasure.pk}.jsonl") or ""
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return StreamingHttpResponse(_lines(erasure.fleet, eraser), content_type="application/jsonl", headers=headers)


def _lines(fleet: Fleet, eraser: Eraser) -> Iterator[str]:
    for table in TABLES:
        for _last, pks in table.search(eraser.needle, table.of(fleet)):
            run_ids = table.run_ids(pks)
            for row in table.rows(pks).order_by("pk"):
                if changes := table.changes(eraser, row):
                    place = {"kind": table.kind, "table": table.name, "id": row.pk, "run_id": run_ids.get(row.pk)}
                    line = place | {"fields": mask(storable(table.shown(row, changes)))}
                    yield json.dumps(line, cls=DjangoJSONEncoder, ensure_ascii=False) + "\n"
