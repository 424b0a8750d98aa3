"""The example watchlist from its schedule to a mailed briefing, on every kind of source."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from apps.backoffice import starters
from apps.core import clock
from apps.demo.loopback import serve
from apps.demo.model.wire import SimulatedModel
from apps.fleets import definitions
from apps.handoffs.models import Handoff
from apps.outbox.sender import send_due
from tests.support.crew import TESTER, drain
from tests.support.documents import pdf, rss

MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)
TABLE = '<table><tr><th>Feature<th>Free<th>Pro<tr><td>SSO<td><i class="bi bi-%s"></i><td><i class="bi bi-check"></i>'
SHELL = '<div id="root">Loading…</div><script>root.innerHTML = "<h1>Plans</h1><p>Team costs $%d a month"</script>'
JOBS = "<h1>Jobs</h1><ul><li>%s<li>%s</ul>"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Rendering needs `chromium` on the PATH.")
def test_the_briefing_holds_the_planted_changes_and_no_others(db, outside, mailbox, monkeypatch):
    def publish(*, changed):
        return [
            outside.serve("/pricing", TABLE % ("check" if changed else "x")),
            outside.serve("/changelog", rss(3, 2) if changed else rss(2, 1), content_type="application/rss+xml"),
            outside.serve("/list.pdf", pdf(f"Pro costs {49 + 10 * changed} EUR"), content_type="application/pdf"),
            outside.serve("/app", SHELL % (99 + 20 * changed)),
            outside.serve("/jobs", JOBS % (("Welder", "Baker") if changed else ("Baker", "Welder"))),
        ]

    definition = starters.example(starters.WATCHLIST).as_written()
    definition["roles"][starters.SCAN]["sources"] = sources = publish(changed=False)
    definition["roles"][starters.WRITER]["deliver"] = [{"email": "team@example.com"}]
    with serve(SimulatedModel().respond) as port:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{port}")
        with clock.travel(MONDAY - timedelta(days=1)):
            definitions.apply_file(json.dumps(definition), actor=TESTER)
        for week in (0, 1):
            publish(changed=bool(week))
            with clock.travel(MONDAY + timedelta(weeks=week)):
                drain()
                send_due()

    first, second = (handoff.payload["findings"] for handoff in Handoff.objects.order_by("created_at"))
    assert (first, [finding["evidence_url"] for finding in second]) == ([], sources[:4])
    briefing = mailbox.received[-1][1].get_body(["plain"]).get_content()
    assert all(news in briefing for news in ("SSO | ✓ | ✓", "Release 3", "59 EUR", "$119"))
    assert "Welder" not in briefing
