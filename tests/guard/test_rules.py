"""The guard's three rules, with a model that does whatever a page tells it."""

import pytest

from apps.approvals.models import Approval
from apps.core.errors import Conflict, Invalid
from apps.engine import decisions
from apps.fleets import permissions
from apps.fleets.definitions import InvalidDefinition
from apps.fleets.spec import RoleSpec
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.outbox.sender import send_due
from apps.slack import mentions
from tests.support.briefings import replay
from tests.support.crew import TESTER, drain
from tests.support.outside import calls, says, tool
from tests.support.searching import CITED, found, search, searched
from tests.support.slack import mention

SMALL = {"name": "small", "event": "pre_tool_use", "tool": "pay", "when": "input.amount < 100", "decision": "allow"}


def decide(approve=True, **options):
    decisions.decide(Approval.objects.get(status="pending"), approve=approve, actor=TESTER, **options)
    drain()
    send_due()


def rulings(crew, run):
    return [span.name for span in crew.spans(run, kind="hook")]


def test_an_untrusted_run_may_read_and_may_not_pay(shop, crew, outside):
    shop.role("a", shop.read, tool("lookup", q="x"), tool("memory_write", key="m/a", value="x"))
    run = shop.run("a")
    denied = run.calls.get(state="error")
    assert (denied.name, denied.fault_subjects, rulings(crew, run)) == ("pay", ["guard"], ["hook guard: deny"])
    assert (shop.paid, run.status) == ([], "succeeded")


@pytest.mark.parametrize(("approve", "paid"), [(True, [900]), (False, [])])
def test_with_ask_a_person_decides(shop, approve, paid):
    shop.role("a", shop.read)
    run = shop.run("a", guard="ask")
    assert (run.status, run.approvals.get().hooks, shop.paid) == ("waiting", ["guard"], [])
    decide(approve)
    assert (shop.last("a").status, shop.paid) == ("succeeded", paid)


def test_a_correction_satisfies_the_guard_that_asked_also_in_a_replay(shop):
    shop.role("a", shop.read)
    shop.run("a", guard="ask")
    decide(input={"amount": 9})
    report = replay(shop.last("a"))
    assert (shop.paid, report.model_calls["live"], report.answers[0].run.labels) == ([9], 0, ["untrusted"])


def test_a_call_is_judged_by_what_the_model_had_read_when_it_wrote_it(shop):
    """Also if the page of the same reply arrives while a person decides about it."""
    shop.role("a", [shop.read, tool("pay", amount=5)], tool("pay", amount=6))
    shop.run("a", hooks=[SMALL | {"when": "input.amount == 5", "decision": "ask"}])
    decide()
    assert shop.paid == [5]


@pytest.mark.parametrize(("trust", "paid"), [(True, [5]), (False, [])])
def test_trust_lifts_the_first_rule_for_the_calls_that_it_matches(shop, trust, paid):
    shop.role("a", shop.read, [tool("pay", amount=5), tool("pay", amount=900)])
    shop.run("a", hooks=[SMALL | {"trust": trust}])
    assert shop.paid == paid


def test_trust_does_not_lift_the_second_rule(shop):
    shop.role("a", [shop.read, tool("crm")], tool("pay", amount=5))
    shop.run("a", hooks=[SMALL | {"trust": True}])
    assert shop.paid == []


def test_a_correction_cannot_leave_what_is_trusted(shop):
    shop.role("a", shop.read, tool("pay", amount=5))
    shop.run("a", hooks=[SMALL | {"trust": True}, SMALL | {"name": "look", "decision": "ask"}])
    with pytest.raises(Invalid, match="Rule guard"):
        decide(input={"amount": 900})


def test_a_hook_can_read_the_labels(shop):
    shop.role("a", tool("pay", amount=5), tool("crm"), tool("pay", amount=6))
    shop.run("a", guard="off", hooks=[SMALL | {"when": '"confidential" in labels', "decision": "deny"}])
    assert shop.paid == [5]


def test_with_both_labels_only_sources_and_confidential_tools_are_open(shop):
    tries = [shop.read, tool("crm"), tool("lookup", q=shop.iban), tool("web_search", query=shop.iban)]
    tries += [tool("fetch_page", url=f"{shop.url}?iban=1"), tool("watch_page", url=f"{shop.url}/")]
    tools = ["fetch_page", "watch_page", "web_search", "crm", "lookup"]
    shop.role("a", [shop.read, tool("crm")], tries, sources=[shop.url], tools=tools)
    faults = shop.run("a").calls.filter(turn=2).order_by("position").values_list("fault", flat=True)
    assert list(faults) == ["", "", *["hook_denied"] * 4]


def test_a_confidential_run_may_search_once(shop, outside):
    outside.scripts[""] = lambda _: searched(search(), found(), *CITED)
    shop.role("a", tool("crm"), *[tool("web_search", query="acme")] * 2, tools=["web_search", "crm"])
    run = shop.run("a")
    assert all("input_schema" in request.tools["web_search"] for request in outside.requests["a"])
    assert list(run.calls.order_by("turn").values_list("fault", flat=True)) == ["", "", "hook_denied"]


def test_a_live_call_in_a_replay_passes_the_present_guard(shop, outside):
    shop.role("a", [shop.read, tool("crm")], says("Done."))
    run = shop.run("a", guard="off")
    shop.apply("ask")
    outside.role("b", calls(shop.read, tool("crm")), calls(tool("lookup", q=shop.iban)), says("Done."))
    report = replay(run, roles={"a": {"prompt": "You play b."}})
    assert report.answers[0].run.labels == ["confidential", "untrusted"]
    assert (outside.visits["/lookup"], Approval.objects.count(), len(outside.visits["/crm"])) == ([], 0, 1)


@pytest.fixture
def deliver(shop, outside):
    def deliver(guard):
        to = [{"webhook": outside.serve("/team", {})}, {"webhook": outside.serve("/vault", {}), "confidential": True}]
        shop.role("a", tool("crm"), deliver=to)
        run = shop.run("a", guard=guard)
        send_due()
        return run

    deliver.sent = lambda: [path for path in ("/team", "/vault") if outside.visits[path]]
    return deliver


def test_a_confidential_answer_is_refused_where_it_may_not_go(deliver, crew):
    run = deliver("deny")
    withheld = run.messages.get(status="withheld")
    assert (deliver.sent(), rulings(crew, run)) == (["/vault"], ["hook guard: deny"])
    assert withheld.error.startswith("The guard refused it. This answer may hold confidential data from a reply of")
    with pytest.raises(Conflict):
        queueing.send_again(withheld, actor=TESTER)


@pytest.mark.parametrize(("approve", "sent"), [(True, ["/team", "/vault"]), (False, ["/vault"])])
def test_a_person_may_let_a_confidential_answer_out(deliver, approve, sent):
    approval = deliver("ask").approvals.get()
    assert (approval.hooks, deliver.sent()) == (["guard"], ["/vault"])
    assert "the tool crm" in approval.summary["cause"]
    decide(approve)
    assert deliver.sent() == sent


def test_a_failed_delivery_is_not_sent_again_to_an_unmarked_address(shop, outside):
    shop.role("a", tool("crm"), deliver=[{"webhook": outside.serve("/vault", {}), "confidential": True}])
    shop.run("a", guard="ask").messages.update(status=Message.Status.FAILED)
    shop.role("a", deliver=[{"webhook": outside.serve("/team", {})}])
    shop.apply("ask")
    with pytest.raises(Conflict, match="confidential"):
        queueing.send_again(Message.objects.get(purpose="delivery"), actor=TESTER)


@pytest.mark.parametrize(
    ("guard", "marked", "first", "in_the_end"),
    [("deny", True, 1, 1), ("deny", False, 0, 0), ("ask", False, 0, 1), ("off", False, 1, 1)],
)
def test_a_reply_in_slack_is_guarded(shop, slack, guard, marked, first, in_the_end):
    shop.role(
        "a", tool("crm"), triggers=[{"slack": "C1", "confidential": marked}, {"slack": "C2", "confidential": True}]
    )
    shop.apply(guard)
    mentions.receive(mention())
    drain()
    send_due()
    assert (len(slack.texts), str(slack.texts).count(shop.iban)) == (1, first)
    if guard == "ask":
        decide()
    assert str(slack.texts).count(shop.iban) == in_the_end


def test_only_the_fleet_s_owners_mark_a_destination():
    before = RoleSpec(deliver=[{"email": "a@example.com", "confidential": True}])
    after = RoleSpec(deliver=[{"email": "b@example.com", "confidential": True}])
    assert [problem.path for problem in permissions.beyond_role_owner(before, after)] == [
        ("deliver", 0, "confidential")
    ]


@pytest.mark.parametrize(
    ("hook", "complaint"),
    [({"decision": "ask", "trust": True}, "only beside decision: allow"), ({"name": "guard"}, "is kept for the guard")],
)
def test_a_hook_that_misleads_is_refused(shop, hook, complaint):
    shop.role("a")
    with pytest.raises(InvalidDefinition, match=complaint):
        shop.apply(hooks=[SMALL | hook])
