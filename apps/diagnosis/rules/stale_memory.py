"""A run read an earlier chain's entry, because its writer did not rewrite it in this one."""

from collections.abc import Iterator
from datetime import datetime

from django.utils.translation import gettext as _

from apps.diagnosis.causes import MAX_EVIDENCE_LINKS, Cause, Code, Link, Page, Stage, edit_role, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.wording import listing, when
from apps.evidence.records import Kind


def find(lineage: Lineage) -> Iterator[Cause]:
    for writer, reader, signs in lineage.arising_elsewhere(Kind.STALE_MEMORY):
        keys = [sign.subjects[0] for sign in signs]
        written = when(datetime.fromisoformat(signs[0].detail), lineage.fleet)
        history = [Link(_("History of {key}").format(key=key), Page.MEMORY_ENTRY, (key,)) for key in keys]
        yield writer.cause_in_signs(
            Code.STALE_MEMORY,
            signs,
            shown_in=reader.run,
            span_id=writer.run.span_id,
            clause=_("the {role} did not rewrite {keys}").format(role=writer.role, keys=listing(keys)),
            effect=_("the {role} read what had been written {when}").format(role=reader.role, when=written),
            fix=_("Say in its prompt that it must write the entry every time, or put {week} in the key."),
            evidence=[span_link(reader.run, signs[0].span_id, _("The read")), *history[:MAX_EVIDENCE_LINKS]],
            remedies=[edit_role(writer.role, _("Edit the prompt")), *writer.retry_links],
            stage=Stage.AFTER,
        )
