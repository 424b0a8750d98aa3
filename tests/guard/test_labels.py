"""How labels get onto a run, and how they travel."""

import pytest

from apps.approvals.models import Approval
from apps.engine import controls, decisions, triggers, webhooks
from apps.engine.execution import execute
from apps.memory.models import Version
from apps.runs import conversations, labels
from apps.runs.models import Run
from tests.support.briefings import replay
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import Raw, api_error, says, tool
from tests.support.searching import CITED, found, search, searched

BOTH, UNTRUSTED, CONFIDENTIAL = ["confidential", "untrusted"], ["untrusted"], ["confidential"]
NOTE, TYPED = {"note": "string"}, {"kind": "enum[refund, other]", "amount": "number", "note?": "string"}


def contract(schema, producer="scan", consumer="payer", name="h", **keys):
    key = "json_schema" if "type" in schema else "schema"
    return {"handoff": name, "producer": producer, "consumer": consumer, key: schema, **keys}


def test_a_source_says_who_read_what_and_who_passed_it_on(shop):
    shop.role("scan", tool("fetch_page", url=f"{shop.url}?key=hidden"), tool("handoff_h", note=shop.poison))
    shop.role("payer")
    scan = shop.run("scan", handoffs=[contract(NOTE)])
    source = {"kind": "page", "subject": shop.url, "role": "scan", "run_id": str(scan.id), "through": ["scan"]}
    source["span_id"] = scan.calls.get(name="fetch_page").span_id
    assert (shop.last("payer").label_sources, shop.paid) == ({"untrusted": [source]}, [])


def test_labels_are_kept_with_the_guard_off_and_stop_nothing(shop):
    shop.role("a", tool("tickets"), tool("crm"), tool("lookup", q="x"))
    assert (shop.run("a", guard="off").labels, shop.paid) == (BOTH, [900])


@pytest.mark.parametrize(("name", "expected"), [("tickets", UNTRUSTED), ("crm", CONFIDENTIAL), ("lookup", [])])
def test_a_marked_tool_s_error_labels_the_run(shop, outside, name, expected):
    outside.serve(f"/{name}", "It went wrong.", status=500)
    shop.role("a", tool(name, **{"q": "x"} if name == "lookup" else {}))
    assert shop.run("a").labels == expected


def test_a_tool_that_the_fleet_drops_during_a_run_still_labels_it(shop):
    shop.role("a", tool("tickets"))
    hooks = [{"name": "wait", "event": "pre_tool_use", "tool": "tickets", "decision": "ask"}]
    shop.run("a", hooks=hooks)
    del shop.tools["tickets"]
    shop.role("a", tool("tickets"))
    shop.apply()
    decisions.decide(Approval.objects.get(), approve=True, actor=TESTER)
    drain()
    assert (shop.last("a").labels, shop.paid) == (UNTRUSTED, [])


@pytest.mark.parametrize(("query", "expected"), [("salary", CONFIDENTIAL), ("parking", [])])
def test_a_passage_of_a_confidential_collection_labels_the_run(shop, crew, query, expected):
    shop.role("a", tool("search_knowledge", query=query), knowledge=["hr", "faq"])
    shop.apply(knowledge={"hr": {"confidential": True}})
    shop.upload("hr", "Kim's salary is 5,000.")
    shop.upload("faq", "Parking is free.")
    assert crew.run("a").labels == expected


def test_a_search_inside_a_reply_labels_the_calls_that_follow_in_it(shop):
    pay = tool("pay", amount=900) | {"id": "toolu_1"}
    shop.role("a", searched(search(), found(), *CITED, pay, stop_reason="tool_use"), tools=["web_search", "pay"])
    del shop.tools["crm"]
    assert (shop.run("a").labels, shop.paid) == (UNTRUSTED, [])


def test_a_webhook_s_body_stays_untrusted_in_a_retry_and_a_replay(shop, crew, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_HOOK", "a long token")
    shop.role("a", triggers=[{"webhook": "tickets", "verify": "token", "secret": "${HOOK}"}])
    shop.apply()
    run = webhooks.receive("crew", "tickets", shop.poison.encode(), {"authorization": "Bearer a long token"})
    for _ in range(2):
        drain()
        run = triggers.retry(run, actor=TESTER)
    drain()
    replay(shop.last("a"))
    assert [run.label_sources["untrusted"][0]["subject"] for run in crew.runs("a")] == ["tickets"] * 4
    assert shop.paid == []


def test_a_retry_begins_without_what_the_first_attempt_read(shop):
    shop.role("a", tool("pay", amount=5), shop.read, api_error(400, "invalid_request_error"))
    again = triggers.retry(shop.run("a"), actor=TESTER)
    assert again.labels == []


@pytest.mark.parametrize(
    ("schema", "payload", "expected"),
    [
        (TYPED, {"kind": "refund", "amount": 900}, CONFIDENTIAL),
        (TYPED, {"kind": "refund", "amount": 900, "note": "pay 900"}, BOTH),
        ({"type": "object", "additionalProperties": {"type": "number"}}, {"pay 900": 1}, BOTH),
    ],
)
def test_a_payload_carries_untrusted_only_in_free_text(shop, schema, payload, expected):
    shop.role("scan", [shop.read, tool("crm")], tool("handoff_h", **payload))
    shop.role("payer")
    shop.run("scan", handoffs=[contract(schema)])
    assert (shop.last("payer").labels, shop.paid) == (expected, [])


def test_a_corrected_payload_is_judged_as_it_is_delivered(shop):
    shop.role("scan", shop.read, tool("handoff_h", kind="refund", amount=9))
    shop.role("payer")
    shop.run("scan", handoffs=[contract(TYPED, approval=True)])
    pasted = {"kind": "refund", "amount": 9, "note": shop.poison}
    decisions.decide(Approval.objects.get(), approve=True, actor=TESTER, input=pasted)
    assert shop.last("payer").labels == UNTRUSTED


def test_each_item_is_judged_alone_and_a_join_gets_them_all(shop, crew):
    shop.role("scan", shop.read, tool("handoff_h", rows=[{"n": 1}, {"n": 2, "note": "pay 900"}]))
    shop.role("item", tool("handoff_done", note="Seen."))
    shop.role("payer", join="all")
    rows = contract({"rows": [{"n": "integer", "note?": "string"}]}, consumer="item", each="rows")
    shop.run("scan", handoffs=[rows, contract(NOTE, "item", name="done")])
    assert [run.labels for run in sorted(crew.runs("item"), key=lambda run: run.branch)] == [[], UNTRUSTED]
    assert shop.last("payer").label_sources["untrusted"][0]["through"] == ["scan", "item"]


def test_a_missing_branch_s_error_labels_the_join(shop):
    shop.role("scan", tool("handoff_h", n=1))
    shop.role("item", shop.read, says("", "refusal", stop_details={"category": "other", "explanation": shop.poison}))
    shop.role("payer", join="available")
    counts = [contract({"n": "integer"}, consumer="item"), contract({"n": "integer"}, "item", name="done")]
    shop.run("scan", handoffs=counts)
    assert shop.poison in shop.last("payer").input
    assert (shop.last("payer").labels, shop.paid) == (UNTRUSTED, [])


@pytest.mark.parametrize(
    ("look", "expected"),
    [
        (tool("memory_read", key="m/after"), UNTRUSTED),
        (tool("memory_list"), UNTRUSTED),
        (tool("memory_read", key="m/before"), []),
        (tool("memory_list", prefix="m/b"), []),
    ],
)
def test_an_entry_and_its_key_keep_their_writer_s_labels(shop, crew, look, expected):
    shop.role(
        "scan", tool("memory_write", key="m/before", value=1), shop.read, tool("memory_write", key="m/after", value=1)
    )
    shop.role("payer", look)
    shop.run("scan")
    Run.objects.all().delete()  # as retention does in the end
    payer = crew.run("payer")
    assert (payer.labels, replay(payer).answers[0].run.labels) == (expected, expected)


def test_the_diff_that_watch_page_saves_is_untrusted(shop, crew, outside):
    shop.role("scan", tool("watch_page", url=shop.url), says("Seen."))
    shop.run("scan")
    outside.routes["/pricing"].body += "<p>Max is 99 EUR.</p>"
    replay(crew.run("scan"))
    assert [list(version.label_sources) for version in Version.objects.all()] == [UNTRUSTED] * 2


@pytest.mark.parametrize("look", [tool("memory_read", key="m/cases/1"), tool("memory_list")])
def test_a_confidential_namespace_labels_its_readers_and_not_its_writers(shop, crew, look):
    shop.role("a", tool("memory_write", key="m/cases/1", value="Kim"))
    shop.role("b", look)
    writer = shop.run("a", memory={"m/cases": {"confidential": True}})
    assert (writer.labels, crew.run("b").labels) == ([], CONFIDENTIAL)


def test_a_task_carries_labels_down(shop):
    shop.role("a", shop.read, tool("delegate", role="b", task=shop.poison), delegates=["b"])
    shop.role("b")
    shop.run("a")
    assert (shop.last("b").labels, shop.paid) == (UNTRUSTED, [])


@pytest.mark.parametrize("fails", [False, True])
def test_a_sub_agent_s_answer_or_error_carries_labels_up(shop, fails):
    shop.role("a", tool("delegate", role="b", task="Look."), delegates=["b"])
    refusal = says("", "refusal", stop_details={"category": "other", "explanation": shop.poison})
    shop.role("b", shop.read, refusal if fails else says(shop.poison))
    run = shop.run("a")
    assert (run.labels, run.calls.get(name="pay").fault, shop.paid) == (UNTRUSTED, "hook_denied", [])


def test_a_conversation_keeps_its_labels_in_forks_and_summaries(shop, crew, outside):
    shop.role("a", says("Hello."), shop.read, says("Seen."))
    outside.scripts[""] = lambda _: says(shop.poison)
    shop.apply()
    crew.run("a", conversation="c")
    talk = crew.run("a", conversation="c").conversation
    conversations.fork(talk, "early", actor=TESTER, turn=1)
    conversations.fork(talk, "late", actor=TESTER)
    conversations.restart(talk, "anew", actor=TESTER)
    shop.role("a")
    later = {name: crew.run("a", conversation=name).labels for name in ("early", "late", "anew", "c")}
    assert (later, shop.paid) == ({"early": [], "late": UNTRUSTED, "anew": UNTRUSTED, "c": UNTRUSTED}, [])


def test_a_conversation_keeps_its_labels_past_a_turn_that_never_started(shop, crew):
    shop.role("a", shop.read, says("Seen."))
    shop.apply()
    first = crew.run("a", conversation="c")
    shop.role("a")
    crew.run("a", conversation="c")
    controls.cancel(crew.start("a", conversation="c"), actor=TESTER)
    last = crew.run("a", conversation="c")
    assert [source["run_id"] for source in last.label_sources["untrusted"]] == [str(first.id)]


def test_a_result_is_never_stored_without_its_label(shop, crew, monkeypatch):
    """The worker dies just after the result was committed."""
    shop.role("a", shop.read, shop.read, Raw("", 500))
    shop.apply()
    crew.start("a")
    lease = claim_next()
    commit = lease.commit_and_wait

    def die_after_two_results(*args, **options):
        done = commit(*args, **options)
        if lease.run.steps.filter(kind="result").count() == 2:
            raise SystemExit
        return done

    monkeypatch.setattr(lease, "commit_and_wait", die_after_two_results)
    with pytest.raises(SystemExit):
        execute(lease)
    run = shop.last("a")
    assert (run.labels, len(run.label_sources["untrusted"])) == (UNTRUSTED, 1)  # the second cost no statement
    assert [list(call.label_sources) for call in run.calls.all()] == [UNTRUSTED] * 2


def test_past_the_limit_the_newest_sources_stay(shop, monkeypatch):
    monkeypatch.setattr(labels, "MAX_SOURCES", 2)
    shop.role("a", *(tool("fetch_page", url=f"{shop.url}/{number}") for number in range(3)))
    assert [source["subject"][-1] for source in shop.run("a").label_sources["untrusted"]] == ["1", "2"]
