import csv
import io
from datetime import UTC, datetime

import pytest

from apps.accounts.models import AuditEntry
from apps.backoffice import audit_export
from apps.engine import triggers
from apps.erasure import erasures
from apps.fleets import definitions
from tests.support.crew import TESTER, Crew

LOG = "/admin/accounts/auditentry/"


def exported(client, query=""):
    response = client.get(f"{LOG}export.csv?{query}")
    assert response["Content-Type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def entry(subject, day=1, hour=12, **fields):
    fields = {"actor": "fleetdash", "action": "run.retry", "fleet": "crew"} | fields
    return AuditEntry.objects.create(subject=subject, at=datetime(2040, 3, day, hour, 59, tzinfo=UTC), **fields)


def test_the_list_and_its_export_take_the_same_filters(owner, editor, fleet):
    entry("first", 1, 23, actor="Old Name", user=editor.user)
    entry("second", 2, 0, actor="token ci", user=editor.user, action="run.cancel")
    entry("third", 2, 23, note="Because of Bolt")
    entry("fourth", 3, 0, actor="owner@example.com", user=owner.user)
    entry("foreign", 2, fleet="other", actor="stranger@example.com")
    for query, expected in {
        "who=editor@example.com": ["second", "first"],
        "who=token+ci": ["second"],
        "who=fleetdash": ["third"],
        "action=run.cancel": ["second"],
        "since=2040-03-02&until=2040-03-02": ["third", "second"],
        "since=2040-03-02&until=&who=editor@example.com&fleet=crew": ["second"],
        "q=bolt": ["third"],
        "fleet=other": [],
    }.items():
        page = owner.get(f"{LOG}?{query}")
        assert [row.subject for row in page.context["cl"].result_list] == expected, query
        assert [row["subject"] for row in exported(owner, query)] == expected, query
        assert "stranger" not in page.text
    assert f'href="{LOG}export.csv?q=bolt"' in owner.get(LOG + "?q=bolt").text


def test_an_export_is_whole_keeps_text_as_text_and_is_recorded(administrator, monkeypatch):
    monkeypatch.setattr(audit_export, "BATCH", 2)
    subjects = ["=HYPERLINK(1)", 'Zoë said "no",\nthen left', "@x", "-1", "plain"]
    for subject in subjects:
        entry(subject, before=False, after={"note": "é"})
    rows = exported(administrator, "action=run.retry")
    assert [row["subject"] for row in rows] == ["plain", "'-1", "'@x", subjects[1], "'=HYPERLINK(1)"]
    assert [rows[0][name] for name in ("time", "before", "after")] == [
        "2040-03-01T12:59:00+00:00",
        "false",
        '{"note": "é"}',
    ]
    recorded = AuditEntry.objects.get(action="audit.export")
    assert (recorded.user, recorded.after) == (administrator.user, {"action": "run.retry"})


def test_an_export_holds_no_secret_of_a_definition(owner, fleet):
    definitions.edit(fleet, lambda it: it.update(alerts=[{"webhook": "https://hooks.example/s3cret"}]), actor=TESTER)
    rows = exported(owner)
    assert "alerts" in rows[0]["subject"]
    assert "s3cret" not in str(rows)


@pytest.mark.parametrize("query", ["since=yesterday", "until=2040-02-30", "q=%00", "note__contains=x"])
def test_a_bad_filter_exports_nothing(owner, fleet, query):
    assert owner.get(f"{LOG}export.csv?{query}").status_code == 400


def test_an_owner_does_not_read_about_an_earlier_fleet_of_the_same_name(owner, fleet):
    AuditEntry.objects.create(fleet="crew", subject="earlier", at=datetime(2001, 1, 1, tzinfo=UTC))
    assert [row["action"] for row in exported(owner)] == ["fleet.apply"]


def test_an_entry_that_stores_an_id_is_put_in_words_and_leads_to_its_subject(administrator, outside):
    crew = Crew("desk")
    crew.apply({"clerk": outside.role("clerk")})
    run = crew.run("clerk", "I am Quillfeather.")
    triggers.retry(run, actor=TESTER)
    erasure = erasures.start(crew.fleet, "Quillfeather", dry_run=False, actor=TESTER)
    entry("0badc0de-0000-4000-8000-000000000000", action="run.cancel")

    page, rows = administrator.get(LOG).text, exported(administrator)
    retried, erased = f"Retried the run clerk {run.short_id}", f"Asked to erase a text (erasure {erasure.id.hex[:8]})"
    for sentence in (retried, erased, "Cancelled the run 0badc0de"):
        assert (sentence in page, sentence in [row["in_words"] for row in rows]) == (True, True)
    assert "Quillfeather" not in page + str(rows)
    for action, url in (("run.retry", f"/runs/{run.id}/"), ("erasure.erase", f"/fleets/desk/erasing/{erasure.id}/")):
        assert f'href="{url}"' in administrator.get(f"{LOG}{AuditEntry.objects.get(action=action).pk}/change/").text
