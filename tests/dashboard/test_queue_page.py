from datetime import timedelta

import pytest

from apps.core import clock
from apps.engine import presence
from apps.engine.models import Process, Tick
from tests.support.crew import claim_next, drain
from tests.support.forms import Form
from tests.support.outside import says
from tests.support.pages import MARKUP, OWNER, ROLE_OWNER, post, shows_as_text, sign_in, sign_in_as_viewer

PAGE = "/fleets/crew/queue/"
LIMITS = {"max_parallel_runs": 1, "max_parallel_runs_per_role": 2, "queue_timeout": "1m", "busy_reply": "Later."}


@pytest.fixture(autouse=True)
def fleet(crew, outside, client):
    roles = {
        "a": outside.role("a", says("Done."), triggers=[{"cron": "0 9 * * 1"}]),
        "b": outside.role("b", says("Done."), owner=ROLE_OWNER),
    }
    fleet = crew.apply(roles, owner=OWNER, limits={"max_parallel_runs": 1, "busy_reply": "Later."})
    sign_in(client, OWNER)
    return fleet


def test_a_queued_run_names_its_reason_and_the_run_that_it_waits_for(crew, client):
    holder = crew.start("a")
    claim_next()
    queued = crew.start("b", MARKUP)
    row = client.get(PAGE).text.split(f'id="queued-{queued.id}"')[1].split("</details>")[0]
    assert "slots are taken" in row
    assert holder.short_id in row
    assert shows_as_text(row)


def test_a_wait_keeps_the_holders_of_its_moment(crew, client):
    holder, _ = crew.start("a"), crew.start("b")
    drain()
    html = client.get(PAGE).text
    assert "Nothing is queued" in html
    assert holder.short_id in html.split("Waited for")[1]


def test_it_tells_who_is_alive_and_which_ticks_were_missed(fleet, client):
    assert "No worker is alive" in client.get(PAGE).text
    presence.report("host:1", Process.Kind.WORKER, threads=4, busy=1)
    Tick.objects.create(role=fleet.roles.get(name="a"), due_at=clock.now() - timedelta(days=1), result="missed")
    html = client.get(PAGE).text
    assert all(text in html for text in ("1 of 4 busy", "No scheduler is alive", "No scheduler was running", "09:00"))


def test_the_owner_changes_limits_and_only_those_reach_the_definition(crew, client):
    assert "The limits are saved." in post(client, PAGE, **LIMITS | {"max_parallel_runs": 5})
    assert crew.fleet.definition["limits"] == {"max_parallel_runs": 5, "busy_reply": "Later."}


@pytest.mark.parametrize("bad", [{"max_parallel_runs": 0}, {"queue_timeout": "soon"}, {"max_parallel_runs": 10**30}])
def test_a_bad_limit_changes_nothing(crew, client, bad):
    html = post(client, PAGE, PAGE, **LIMITS | bad)
    assert "errorlist" in html or "limits.max_parallel_runs" in html
    assert crew.fleet.spec.limits.max_parallel_runs == 1


def test_buttons_show_only_to_those_who_may_use_them(crew, fleet, client):
    runs = crew.start("a"), crew.start("b")

    def buttons():
        html = client.get(PAGE).text
        return [text in html for text in (*(f"{run.id}/cancel/" for run in runs), "Change limits")]

    assert buttons() == [True, True, True]
    sign_in(client, ROLE_OWNER)
    assert buttons() == [False, True, False]
    sign_in_as_viewer(client, fleet)
    assert buttons() == [False, False, False]
    assert client.post(PAGE, LIMITS).status_code == 403


def test_an_older_page_saves_only_what_was_changed_on_it(crew, client):
    older, newer = (Form(client, PAGE, "form.menu-form") for _ in range(2))
    newer.send(max_parallel_runs=7, busy_reply="Two\r\nlines")
    older.send(max_parallel_runs_per_role=1)
    limits = {"max_parallel_runs": 7, "max_parallel_runs_per_role": 1, "busy_reply": "Two\nlines"}
    assert crew.fleet.definition["limits"] == limits


def test_a_limit_that_both_changed_is_replaced_only_knowingly(crew, client):
    older, newer = (Form(client, PAGE, "form.menu-form") for _ in range(2))
    newer.send(max_parallel_runs=7, queue_timeout="5m")
    told = older.send(max_parallel_runs=4)
    assert "Someone changed this to 7" in told.errors["max_parallel_runs"]
    assert crew.fleet.spec.limits.max_parallel_runs == 7
    told.send()
    assert crew.fleet.definition["limits"] == {"max_parallel_runs": 4, "queue_timeout": "5m", "busy_reply": "Later."}
