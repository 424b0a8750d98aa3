"""`each`, `when` and `join` in the engine."""

import json
from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction

from apps.approvals.models import Approval
from apps.core import clock
from apps.core.errors import Conflict
from apps.engine import admission, claims, consumers, controls, decisions, delivery, joins, queue, triggers
from apps.engine.execution import execute
from apps.handoffs import items
from apps.handoffs.models import Handoff, Join
from apps.runs.models import Run
from apps.runs.states import Trigger
from tests.support.crew import TESTER, claim_next, tick
from tests.support.leads import REFUSED, drain, given, hands_over
from tests.support.outside import calls, says, tool

ALL = ["Acme", "Bolt", "Cove"]


def contract(name, producer, consumer, **keys):
    return {"handoff": name, "producer": producer, "consumer": consumer, "schema": {"company": "string"}} | keys


def retry(run):
    again = triggers.retry(run, actor=TESTER)
    drain()
    return Run.objects.get(pk=again.pk)


def fan_out(leads, **keys):
    """Runs the intake, and leaves its branches in the queue."""
    leads.apply(**keys)
    leads.crew.start("intake")
    execute(claim_next())


def test_each_item_gets_a_run_and_the_join_gets_them_in_the_order_of_the_list(leads, crew):
    fan_out(leads, limits={"max_parallel_runs_per_role": 3})
    branches = crew.runs("enricher")
    assert [json.loads(run.input) for run in branches] == [{"source": "fair", "leads": [{"company": c}]} for c in ALL]
    for run in reversed(branches):
        assert not crew.runs("writer")
        execute(claims.claim(run.id, "worker"))
    assert leads.digest() == (ALL, [])
    [writer] = crew.runs("writer")
    assert (writer.producers, writer.trace_id, writer.branch) == (branches, branches[0].trace_id, "")


def test_the_database_refuses_a_second_run_for_an_item_or_a_join(leads, crew):
    leads.run()
    for run in (leads.branch("Acme"), *crew.runs("writer")):
        run.pk = None
        with pytest.raises(IntegrityError), transaction.atomic():
            run.save(force_insert=True)


def test_an_empty_list_reaches_the_join(leads):
    leads.companies = []
    leads.run()
    assert leads.joined() == {"handoffs": {"enriched": []}, "missing": []}


def test_a_chain_whose_first_run_fails_reaches_no_join(leads, crew, outside):
    leads.run(join="available", roles=lambda: {"intake": outside.role("intake", REFUSED)})
    assert not crew.runs("writer")


def test_two_chains_at_once_have_a_join_each(leads, crew):
    leads.companies = ["Acme", "Acme"]
    leads.apply()
    crew.start("intake")
    crew.run("intake")
    assert [len(json.loads(run.input)["handoffs"]["enriched"]) for run in crew.runs("writer")] == [2, 2]


def test_a_list_past_the_limit_is_rejected_and_the_model_is_told(leads, crew, outside):
    leads.companies = ["Acme"] * (items.MAX_ITEMS + 1)
    leads.run()
    assert "has 1,001 items, and may have 1,000" in outside.requests["intake"][1].text
    assert not crew.runs("enricher")


def test_a_chain_cannot_grow_past_its_limit(leads, crew, monkeypatch):
    monkeypatch.setattr(consumers, "MAX_RUNS_IN_A_CHAIN", 3)
    leads.run()
    assert "past 3 runs" in Handoff.objects.get().problems
    assert not crew.runs("enricher") + crew.runs("writer")


@pytest.mark.parametrize(
    ("listed", "names"),
    [
        (["a", 7, True], ["a", "7", ""]),
        ([{"id": 1, "kind": "x", "name": "A"}, {"id": 2, "kind": "x", "name": "B\nC"}], ["A", "B C"]),
        ([{"note": "x" * 99, "name": "A"}, {"note": "y" * 99, "name": "B"}], ["A", "B"]),
        ([{"id": 1, "tags": []}, {"id": 2}], ["1", "2"]),
        ([{}, []], ["", ""]),
    ],
)
def test_items_go_by_what_tells_them_apart(listed, names):
    assert items.names(listed) == names


class TestWhen:
    def test_it_leaves_a_consumer_out_and_asks_nobody(self, leads, crew):
        leads.run(enriched={"when": "payload.company == 'Bolt'", "approval": True})
        decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
        assert leads.digest() == (["Bolt"], [])

    @pytest.mark.parametrize(
        ("when", "chosen"),
        [("item.company != 'Bolt'", ["Acme", "Cove"]), ("size(payload.leads) > 2", ALL), ("payload.source == ''", [])],
    )
    def test_beside_each(self, leads, when, chosen):
        leads.run(leads={"when": when})
        assert leads.digest() == (chosen, [])

    def test_one_that_cannot_be_worked_out_keeps_the_payload_for_later(self, leads, crew):
        leads.run(leads={"when": "int(payload.source) > 1"})
        handoff = Handoff.objects.get()
        assert "could not be worked out" in handoff.problems
        assert not crew.runs("writer")
        leads.apply()
        delivery.deliver_again(handoff, actor=TESTER)
        drain()
        assert leads.digest() == (ALL, [])


class TestFailedBranches:
    @pytest.fixture(autouse=True)
    def _bolt_fails(self, leads):
        leads.broken = {"Bolt"}

    def test_all_waits_for_a_retry_which_stays_in_the_chain(self, leads, crew):
        intake = leads.run()
        first = leads.branch("Bolt")
        assert retry(first).status == "failed"
        assert (crew.runs("writer"), Join.objects.get().status) == ([], "withheld")
        leads.broken.clear()
        third = retry(first)
        assert (third.trace_id, third.effect_key, third.item) == (intake.trace_id, first.effect_key, "Bolt")
        assert leads.digest() == (ALL, [])
        assert retry(first) == third

    def test_asking_twice_starts_one_retry(self, leads):
        leads.run()
        failed = leads.branch("Bolt")
        assert triggers.retry(failed, actor=TESTER) == triggers.retry(failed, actor=TESTER)
        assert Join.objects.get().status == "waiting"

    def test_available_starts_without_and_a_retry_does_not_run_it_again(self, leads):
        leads.run(join="available")
        failed = leads.branch("Bolt")
        assert leads.joined()["missing"] == [{"role": "enricher", "run_id": str(failed.id), "error": failed.error}]
        leads.broken.clear()
        assert retry(failed).status == "succeeded"
        assert leads.digest() == (["Acme", "Cove"], [str(failed.id)])

    def test_a_retry_of_a_good_branch_takes_its_place(self, leads, crew):
        leads.run()
        again = retry(leads.branch("Acme"))
        leads.broken.clear()
        retry(leads.branch("Bolt"))
        assert leads.digest() == (ALL, [])
        assert again in crew.runs("writer")[0].producers

    def test_a_person_can_start_it_without_them_once(self, leads):
        intake = leads.run()
        joins.start_without_missing(intake, "writer", actor=TESTER)
        assert leads.digest() == (["Acme", "Cove"], [str(leads.branch("Bolt").id)])
        with pytest.raises(Conflict, match="not withheld"):
            joins.start_without_missing(intake, "writer", actor=TESTER)

    def test_a_cancelled_branch_is_missing_too(self, leads, crew):
        leads.broken.clear()
        fan_out(leads)
        controls.cancel(leads.branch("Cove"), actor=TESTER)
        drain()
        assert not crew.runs("writer")
        retry(leads.branch("Cove"))
        assert leads.digest() == (ALL, [])

    def test_a_retry_of_the_join_has_its_input_and_its_producers(self, leads, crew):
        leads.run(join="available")
        [first] = crew.runs("writer")
        again = retry(first)
        assert (again.input, again.producers, again.trace_id) == (first.input, first.producers, first.trace_id)


class TestHeldHandoffs:
    def test_the_join_waits_for_each_decision_and_a_refusal_is_missing(self, leads, crew):
        leads.run(join="available", enriched={"approval": True})
        for approval, approve in zip(Approval.objects.order_by("-created_at"), (True, True, False), strict=True):
            assert not crew.runs("writer")
            decisions.decide(approval, approve=approve, actor=TESTER)
        assert leads.digest() == (["Bolt", "Cove"], [str(leads.branch("Acme").id)])

    def test_the_join_waits_for_not_before(self, leads, crew):
        leads.run(leads={"not_before": "0 9 1 1 *"}, enriched={"not_before": "0 9 1 1 *"})
        for _ in range(2):
            assert not crew.runs("writer")
            Handoff.objects.update(release_at=clock.now() - timedelta(seconds=1))
            tick()
            drain()
        assert leads.digest() == (ALL, [])


class TestRetryingWhatSucceeded:
    def test_its_held_payload_is_withdrawn(self, leads):
        leads.run(enriched={"approval": True})
        retry(leads.branch("Acme"))
        for approval in Approval.objects.filter(status="pending"):
            decisions.decide(approval, approve=True, actor=TESTER)
        assert leads.digest() == (ALL, [])
        assert Approval.objects.filter(status="expired").count() == 1

    def test_what_it_had_started_is_cancelled(self, leads, crew, outside):
        leads.companies = ["Acme"]
        fan_out(
            leads,
            enriched={"consumer": "checker"},
            handoffs=[contract("checked", "checker", "writer")],
            roles=lambda: {"checker": outside.role("checker", hands_over("checked", dict))},
        )
        execute(claim_next())
        checking = claim_next()
        triggers.retry(leads.branch("Acme"), actor=TESTER)
        execute(checking)
        drain()
        assert [run.status for run in crew.runs("checker")] == ["cancelled", "succeeded"]
        assert leads.joined() == {"handoffs": {"checked": [{"company": "Acme"}]}, "missing": []}


class TestShapes:
    def test_a_diamond_runs_its_join_once(self, crew, outside):
        roles = {"top": outside.role("top", calls(tool("handoff_fork", company="Acme")), says("Done."))}
        roles |= {name: outside.role(name, hands_over(name, dict)) for name in ("left", "right")}
        roles |= {"unused": outside.role("unused"), "bottom": outside.role("bottom", join="all")}
        arms = [contract(name, name, "bottom") for name in ("left", "right", "unused")]
        crew.apply(roles, handoffs=[contract("fork", "top", ["left", "right"]), *arms])
        working, outside.scripts["right"] = outside.scripts["right"], lambda _: REFUSED
        crew.run("top")
        outside.scripts["right"] = working
        retry(*crew.runs("right"))
        [bottom] = crew.runs("bottom")
        acme = [{"company": "Acme"}]
        assert json.loads(bottom.input) == {"handoffs": {"left": acme, "right": acme, "unused": []}, "missing": []}

    def test_lists_within_lists_and_a_retry_in_the_middle(self, leads, crew, outside):
        def people(given):
            return {"people": [f"{given['leads'][0]['company']} {number}" for number in (1, 2)]}

        def checker(request):
            [person] = given(request)["people"]
            return REFUSED if person in leads.broken else hands_over("checked", lambda _: {"company": person})(request)

        leads.companies, leads.broken = ["Acme", "Bolt"], {"Acme 2"}
        leads.run(
            enriched={"consumer": "checker", "each": "people", "schema": {"people": ["string"]}},
            handoffs=[contract("checked", "checker", "writer")],
            roles=lambda: {
                "enricher": outside.role("enricher", hands_over("enriched", people)),
                "checker": outside.role("checker", checker),
            },
        )
        failed = Run.objects.get(status="failed")
        assert (failed.item, failed.branch) == ("Acme / Acme 2", "0000.0001")
        leads.broken.clear()
        retry(leads.branch("Acme"))
        checked = [payload["company"] for payload in leads.joined()["handoffs"]["checked"]]
        assert checked == ["Acme 1", "Acme 2", "Bolt 1", "Bolt 2"]
        with pytest.raises(Conflict, match="A run before this one has been retried"):
            retry(failed)

    def test_a_join_after_a_join_is_not_held_by_what_the_first_did_without(self, leads, crew, outside):
        writer = hands_over("draft", lambda _: {"company": "All"})
        leads.broken = {"Bolt"}
        leads.run(
            leads={"consumer": ["enricher", "editor"]},
            handoffs=[contract("draft", "writer", "editor")],
            roles=lambda: {
                "editor": outside.role("editor", join="all"),
                "writer": outside.role("writer", writer, join="available"),
            },
        )
        got = leads.joined("editor")
        assert (len(got["handoffs"]["leads"]), got["handoffs"]["draft"], got["missing"]) == (
            3,
            [{"company": "All"}],
            [],
        )

    @pytest.mark.parametrize(("broken", "enriched"), [(set(), ALL), ({"Bolt"}, ["Acme", "Cove"])])
    def test_sub_agents_that_hand_off(self, leads, crew, outside, broken, enriched):
        tasks = [tool("delegate", role="enricher", task=json.dumps({"leads": [{"company": c}]})) for c in ALL]
        leads.broken = broken
        boss = outside.role("boss", calls(*tasks), says("Done."), delegates="enricher")
        leads.apply(join="available", roles=lambda: {"boss": boss})
        crew.run("boss")
        assert leads.digest() == (enriched, [str(run.id) for run in Run.objects.filter(status="failed")])


class TestEdits:
    def test_a_join_that_waits_stays_one(self, leads):
        fan_out(leads)
        execute(claim_next())
        leads.apply(join=None)
        drain()
        assert leads.digest() == (ALL, [])

    def test_a_join_that_is_added_also_gets_what_came_before(self, leads, crew):
        fan_out(leads, join=None)
        execute(claim_next())
        leads.apply()
        drain()
        early, join = crew.runs("writer")
        assert (len(early.producers), len(join.producers)) == (1, 3)

    def test_the_branches_of_a_role_that_is_removed_are_missing(self, leads, crew, outside):
        fan_out(leads)
        execute(claim_next())
        definition = crew.fleet.definition
        renamed = json.loads(json.dumps(definition).replace('"enricher"', '"finder"'))
        crew.apply(renamed["roles"], handoffs=renamed["handoffs"])
        drain()
        assert (crew.runs("writer"), len(Join.objects.get().missing)) == ([], 2)

    def test_a_join_whose_role_is_removed_starts_nothing(self, leads, crew):
        fan_out(leads)
        definition = crew.fleet.definition
        del definition["roles"]["writer"]
        crew.apply(definition["roles"], handoffs=definition["handoffs"][:1])
        drain()
        assert not crew.runs("writer")
        assert not Run.objects.filter(ended_at=None).exists()


class TestTheQueue:
    def test_branches_never_give_up_and_a_question_goes_ahead_of_them(self, leads, crew, monkeypatch):
        fan_out(leads, limits={"max_parallel_runs": 1, "queue_timeout": "1s"})
        later = clock.now() + timedelta(hours=1)
        monkeypatch.setattr(clock, "now", lambda: later)
        monkeypatch.setattr(triggers, "MAX_QUEUE_DEPTH", 2)
        tick()
        question = crew.start("writer", "How far are we?", Trigger.CHAT)
        assert [place.run for place in queue.look(crew.fleet).queued] == [question, *crew.runs("enricher")]

    def test_no_branch_begins_while_others_spend_their_time_waiting(self, leads, crew, outside):
        delegating = calls(tool("delegate", role="helper", task="Look."))
        fan_out(
            leads,
            limits={"max_parallel_runs": 9},
            roles=lambda: {
                "enricher": outside.role("enricher", delegating, delegates="helper"),
                "helper": outside.role("helper"),
            },
        )
        for company in ("Acme", "Bolt"):
            execute(claims.claim(leads.branch(company).id, "worker"))
        assert claims.claim(leads.branch("Cove").id, "worker") is None
        obstacle = admission.decide(crew.fleet).obstacle(leads.branch("Cove"))
        assert (obstacle.reason, len(obstacle.holder_ids)) == ("role_limit", 2)
