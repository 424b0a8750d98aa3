"""The audit log as CSV, a batch at a time, so that it may be of any length."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from apps.accounts.models import AuditEntry
from apps.backoffice import audit_wording
from apps.core import paging
from apps.core.db import release_connection
from apps.core.spreadsheets import as_csv
from apps.core.text import as_text
from apps.web import links

BATCH = 200
COLUMNS = ("time", "who", "action", "fleet", "subject", "note", "before", "after", "link", "in_words")
EDITS = ("fleet.apply", "fleet.edit")
WITH_DEFINITIONS = (*EDITS, "role.try")  # these hold webhook addresses and secrets, and a file gets passed around


def csv_of(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    yield "\ufeff" + as_csv([COLUMNS])  # without the mark, Excel does not read it as UTF-8
    cursor = None
    while True:
        page = paging.page(entries, ("-at", "-pk"), cursor=cursor, limit=BATCH)
        valued = AuditEntry.objects.filter(pk__in=[it.pk for it in page.rows if it.action not in WITH_DEFINITIONS])
        values = {pk: sides for pk, *sides in valued.values_list("pk", "before", "after")}
        worded = {pk: wording.sentence for pk, wording in audit_wording.of(page.rows).items()}
        release_connection()  # the download may be slow
        yield as_csv([*_row(it, values.get(it.pk, [None, None])), worded.get(it.pk, "")] for it in page.rows)
        if not (cursor := page.next):
            return


def subject_lines(entry: AuditEntry) -> list[str]:
    """An edit names its fields, without their values."""
    return [line.partition(": ")[0] if entry.action in EDITS else line for line in entry.subject.splitlines()]


def _row(entry: AuditEntry, sides: list[Any]) -> list[str]:
    return [
        entry.at.isoformat(timespec="seconds"),
        entry.who,
        entry.action,
        entry.fleet,
        "\n".join(subject_lines(entry)),
        entry.note,
        *("" if side is None else as_text(side) for side in sides),
        links.absolute(reverse("admin:accounts_auditentry_change", args=[entry.pk])),
    ]
