"""Faults that raise no error, each beside the sound chains that look like it."""

import pytest

from apps.diagnosis.explain import explain_run
from apps.knowledge.documents import add_documents
from apps.runs.states import Trigger
from tests.diagnosis.suppliers import NEWS, ORDERS, TERMS, briefing, first, hand_over
from tests.diagnosis.watchlist import found
from tests.support.crew import TESTER
from tests.support.outside import Raw, calls, in_order, says, tool

ASK = calls(tool("orders"))
LATE = [{"supplier": "alpen", "summary": "Order A-17 is late."}]


@pytest.fixture
def service(suppliers):
    return suppliers.build(scan={"sources": []})


def test_a_failure_inside_a_200_is_a_suspect_that_the_model_is_not_told_of(service, outside, crew):
    outside.serve("/orders", {"ok": False, "error": "key_expired"})

    diagnosis = service.week(ASK, hands=[])

    assert diagnosis.summary == (
        "The briefing is empty, probably because the scan got a failure from orders that raised no error "
        "(it answered “key_expired”), so it handed over no findings."
    )
    assert crew.runs("scan")[0].calls.get(name="orders").state == "ok"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [({"zustand": "gesperrt"}, ("scan", "tool_failed")), ({"ok": False, "error": "none due"}, "nothing_to_report")],
)
def test_fails_when_overrules_the_default(suppliers, outside, reply, expected):
    suppliers.build(scan={"sources": []}, orders={"fails_when": 'output.zustand == "gesperrt"'})
    outside.serve("/orders", reply)

    diagnosis = suppliers.week(ASK, hands=[])

    assert first(diagnosis) == expected
    assert not any(cause.suspect for cause in diagnosis.causes)


def test_a_list_that_has_emptied_stays_a_cause_however_long_it_lasts(service, outside):
    service.week(ASK, hands=LATE)
    outside.serve("/orders", {"orders": [], "total": 0})

    assert [first(service.week(ASK, hands=[])) for _ in range(3)] == [("scan", "empty_result")] * 3


@pytest.mark.parametrize(("reply", "code"), [({"orders": []}, "empty_result"), ({"error": "expired"}, "tool_failed")])
def test_json_that_is_fetched_as_a_page_is_a_reply_like_any_other(service, outside, reply, code):
    url = outside.serve("/feed", ORDERS)
    service.week(calls(tool("fetch_page", url=f"{url}?week=1")), hands=LATE)
    outside.serve("/feed", reply)

    cause = service.week(calls(tool("fetch_page", url=f"{url}?week=2")), hands=[]).causes[0]

    assert (cause.role, cause.code, cause.subjects) == ("scan", code, [url])


@pytest.mark.parametrize(("answer", "expected"), [("", ("scan", "empty_result")), (NEWS["alpen"], "healthy")])
def test_a_tool_that_is_empty_on_its_first_use_explains_only_a_missing_answer(service, outside, answer, expected):
    outside.serve("/orders", [])
    note = [{"supplier": "alpen", "summary": answer or "The search gave us nothing to go on."}]

    assert first(service.week(ASK, hands=note, writer=[says(answer)])) == expected


def test_a_quiet_weeks_words_in_a_week_with_news_leave_the_news_out(service):
    quiet = [says("There were no changes at any of our suppliers this week.")]
    service.week(hands=[], writer=quiet)

    assert found(service.week(hands=service.news("alpen"), writer=quiet)) == [("findings_dropped", "writer")]


def test_a_list_that_is_usually_empty_is_no_cause(service, outside):
    for reply, findings in (([], []), (ORDERS, LATE), ([], [])):
        outside.serve("/orders", reply)
        diagnosis = service.week(ASK, hands=findings)

    assert diagnosis.verdict == "nothing_to_report"


def test_a_choice_from_a_services_list_is_mentioned_and_not_blamed(service):
    diagnosis = service.week(ASK, hands=LATE)

    assert diagnosis.verdict == "healthy"
    assert "The scan handed over 1 of the 2 items that orders listed" in diagnosis.summary


def test_a_list_that_was_always_passed_on_and_now_is_not_was_dropped(service, outside):
    for number in range(3):
        outside.serve("/orders", [{"id": f"B-{number}", "state": "late"}])
        diagnosis = service.week(ASK, hands=LATE if number < 2 else [])

    assert first(diagnosis) == ("scan", "findings_dropped")


@pytest.mark.parametrize(
    ("reply", "code"),
    [({"svar": "Tjänsten är stängd för underhåll."}, "tool_failed"), ({"info": "No orders found."}, "empty_result")],
)
def test_a_message_where_the_list_stood_is_a_failure_unless_it_says_none(service, outside, reply, code):
    service.week(ASK, hands=LATE)
    outside.serve("/orders", reply)

    assert first(service.week(ASK, hands=[])) == ("scan", code)


def test_a_list_under_a_new_name_that_was_passed_on_is_no_failure(service, outside):
    service.week(ASK, hands=LATE)
    outside.serve("/orders", {"items": [{"id": "A-19", "note": "The carrier lost it."}]})

    assert first(service.week(ASK, hands=[{"supplier": "alpen", "summary": "Order A-19 was lost."}])) == "healthy"


def test_a_sign_in_page_where_there_was_json_is_a_failure(service, outside):
    service.week(ASK, hands=LATE)
    outside.serve("/orders", "<!doctype html><title>Anmelden</title>")

    assert "a web page instead of JSON" in service.week(ASK, hands=[]).summary


@pytest.mark.parametrize(("second", "expected"), [("invoices", ("help", "empty_result")), ("password", "healthy")])
def test_documents_are_blamed_only_if_no_search_found_anything(crew, outside, second, expected):
    searches = [calls(tool("search_knowledge", query=query)) for query in ("login", second)]
    fleet = crew.apply({"help": outside.role("help", *searches, says("Use the reset link."), knowledge=["faq"])})
    add_documents(fleet, "faq", [("faq.md", b"A lost password is replaced with the reset link.")], actor=TESTER)

    assert first(explain_run(crew.run("help"))) == expected


def test_sources_that_were_not_tried_are_named_unless_it_was_a_chat(suppliers, crew, outside):
    one = calls(tool("watch_page", url=suppliers.sites["alpen"] + "/"))
    outside.serve("/alpen/", TERMS)

    cause = suppliers.build().week(one, hands=[]).causes[0]

    assert (cause.code, cause.subjects) == ("sources_skipped", [suppliers.sites["borkum"], suppliers.sites["cuxland"]])
    assert explain_run(crew.run("scan", trigger=Trigger.CHAT, conversation="talk")).causes == []


def test_sources_that_a_sub_agent_read_count(suppliers, outside):
    reader = outside.role(
        "reader", suppliers.watch, says("Orders leave their works in two days."), tools=["watch_page"]
    )
    suppliers.build(scan={"delegates": ["reader"]}, roles={"reader": reader})

    assert suppliers.week(calls(tool("delegate", role="reader", task="Read.")), hands=[]).causes == []


@pytest.mark.parametrize(("offsets", "codes"), [([0], ["result_truncated"]), ([0, 60_000], [])])
def test_a_page_is_cut_unless_the_model_reads_on(service, offsets, codes):
    url = service.post("alpen", "All went to plan. " * 4000)

    diagnosis = service.week(*(calls(tool("fetch_page", url=url, offset=offset)) for offset in offsets), hands=[])

    assert [cause.code for cause in diagnosis.causes] == codes


def test_a_repair_is_blamed_only_if_it_loses_items(suppliers):
    suppliers.with_baselines()
    findings = suppliers.news("alpen", "borkum")
    wordy = hand_over([finding | {"summary": finding["summary"] * 3} for finding in findings])
    assert suppliers.week(suppliers.watch, wordy, hands=findings).verdict == "healthy"

    diagnosis = suppliers.week(suppliers.watch, wordy, hands=findings[:1])

    assert (diagnosis.state, found(diagnosis)) == ("degraded", [("contract_violated", "scan")])


def test_a_change_that_the_scan_only_speaks_of_is_dropped(suppliers):
    suppliers.with_baselines()
    findings = suppliers.news("alpen", "borkum")

    scan = [suppliers.watch, hand_over(findings[:1]), says(NEWS["borkum"])]

    cause = suppliers.week(*scan, writer=[briefing(findings[:1])]).causes[0]

    assert (cause.role, cause.code, cause.subjects) == ("scan", "findings_dropped", [suppliers.sites["borkum"]])


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Regale kosten jetzt 140 €, das Lager Kassel schließt, und Cuxland holt nichts mehr ab.", "healthy"),
        ("Shelving is dearer at Alpen, a warehouse shuts on May 3rd, and no courier collects returns.", "healthy"),
        ("There are 3 changes, of which the dearest costs us 140 EUR.", "healthy"),
        ("Dearer shelving, one warehouse fewer, and an end to pickups by courier.", "healthy"),
        ("Shelving is dearer at Alpen, and the Kassel warehouse is to close.", ("writer", "findings_dropped")),
        ("There were no changes at any of our suppliers this week.", ("writer", "findings_dropped")),
        ("Leider liegen mir keine Daten vor, sodass ich keinen Bericht schreiben kann.", ("writer", "non_answer")),
        ("Should the briefing open with Alpen, or rather with Borkum or Cuxland?", ("writer", "non_answer")),
        ("Here is the briefing for the buying team, as was asked for:", ("writer", "non_answer")),
        ("Der Bericht ist fertig und liegt im Anhang bereit.", ("writer", "non_answer")),
    ],
)
def test_an_answer_is_judged_by_what_it_carries(service, answer, expected):
    assert first(service.week(hands=service.news(*NEWS), writer=[says(answer)])) == expected


def test_a_role_that_is_told_to_select_may_leave_items_out(suppliers):
    prompt = {"prompt": "You play writer. Leave out whatever is minor."}
    suppliers.build(scan={"sources": []}, writer=prompt, fields={"weight": "enum[minor, major]"})
    weights = ("major", "minor", "minor")
    findings = [it | {"weight": weight} for it, weight in zip(suppliers.news(*NEWS), weights, strict=True)]

    assert suppliers.week(hands=findings, writer=[briefing(findings[:1])]).verdict == "healthy"


def test_a_briefing_that_was_stored_and_not_given_is_no_answer(service):
    findings = service.news("alpen")
    stored = calls(tool("memory_write", key="briefings/new", value=NEWS["alpen"]))

    diagnosis = service.week(hands=findings, writer=[stored, says("The briefing has been saved under briefings/new.")])

    assert (diagnosis.state, found(diagnosis)) == ("empty", [("non_answer", "writer")])


@pytest.mark.parametrize(("asked_again", "expected"), [(False, ("reader", "non_answer")), (True, "healthy")])
def test_a_sub_agents_excuse_counts_until_it_is_asked_again(crew, outside, asked_again, expected):
    fetch = calls(tool("fetch_page", url=outside.serve("/a", f"{TERMS}<p>{NEWS['alpen']}</p>")))
    reader = in_order(fetch, says("I could not get anywhere with this."), fetch, says(NEWS["alpen"]))
    asks = [calls(tool("delegate", role="reader", task=task)) for task in ("Look.", "Look again.")]
    lead = outside.role("lead", *asks[: 1 + asked_again], says("Shelving costs 140 EUR."), delegates=["reader"])
    crew.apply({"lead": lead, "reader": outside.role("reader", reader, tools=["fetch_page"])})

    assert first(explain_run(crew.run("lead"))) == expected


@pytest.mark.parametrize("answer", [" ", "Fertig, alles steht in der obigen Aufstellung."])
def test_a_sub_agent_that_searched_with_a_post_still_owes_an_answer(crew, outside, answer):
    reader = outside.role("reader", ASK, says(answer), says(answer), tools=["orders"])
    ask = calls(tool("delegate", role="reader", task="Look."))
    lead = outside.role("lead", ask, says("More will follow."), delegates=["reader"])
    crew.apply({"lead": lead, "reader": reader}, tools={"orders": outside.http_tool("orders", {}, ORDERS)})

    assert first(explain_run(crew.run("lead"))) == ("reader", "non_answer")


def test_a_caller_makes_good_its_sub_agents_failed_call_by_making_it_again(crew, outside):
    url = outside.serve("/a", in_order(Raw("Down", status=403), Raw(f"{TERMS}<p>{NEWS['alpen']}</p>")))
    fetch, ask = calls(tool("fetch_page", url=url)), calls(tool("delegate", role="reader", task="Look."))
    lead = outside.role("lead", ask, fetch, says(NEWS["alpen"]), tools=["fetch_page"])
    reader = outside.role("reader", fetch, says("It is down."), tools=["fetch_page"])
    crew.apply({"lead": lead | {"delegates": ["reader"]}, "reader": reader})

    assert first(explain_run(crew.run("lead"))) == "healthy"


def test_a_reply_may_ask_a_customer_something(crew, outside):
    reply = says("I am sorry about your parcel. Which number does it have?")
    tools = {"orders": outside.http_tool("orders", {}, ORDERS, method="GET")}
    crew.apply({"help": outside.role("help", ASK, reply, tools=["orders"])}, tools=tools)

    assert explain_run(crew.run("help", "I never got my parcel.")).verdict == "healthy"


@pytest.mark.parametrize(
    ("prompt", "expected"), [("Rewrite supply/latest.", ("scan", "stale_memory")), ("", "healthy")]
)
def test_an_old_entry_is_stale_only_if_its_writer_was_to_rewrite_it(suppliers, prompt, expected):
    suppliers.build(scan={"sources": [], "prompt": f"You play scan. {prompt}"})
    read = calls(tool("memory_read", key="supply/latest"))
    old, new = suppliers.news("alpen"), suppliers.news("borkum")
    suppliers.week(calls(tool("memory_write", key="supply/latest", value="Notes.")), hands=old)

    assert first(suppliers.week(hands=new, writer=[read, briefing(new)])) == expected


def test_an_entry_that_its_writer_looked_at_is_stale_if_the_news_went_nowhere(suppliers):
    suppliers.build(scan={"sources": [], "prompt": "You play scan. Rewrite supply/latest."})
    read = calls(tool("memory_read", key="supply/latest"))
    suppliers.week(calls(tool("memory_write", key="supply/latest", value="Order A-9 is late.")), hands=[])

    diagnosis = suppliers.week(ASK, read, hands=[], writer=[read, says("As far as is known, order A-9 is late.")])

    assert first(diagnosis) == ("scan", "stale_memory")


def test_the_same_answer_is_a_fault_only_for_other_input(service):
    old = service.news("alpen")
    service.week(hands=old)
    assert service.week(hands=old).verdict == "healthy"

    assert found(service.week(hands=service.news("borkum"), writer=[briefing(old)])) == [("repeated_answer", "writer")]


def test_a_misquote_is_laid_at_the_role_that_made_it(suppliers):
    suppliers.with_baselines().news("alpen")

    diagnosis = suppliers.week(
        suppliers.watch, hands=[{"supplier": "alpen", "summary": NEWS["alpen"].replace("14", "41")}]
    )

    assert diagnosis.headline == (
        "The briefing is there, but something probably went wrong: "
        "the scan wrote 410 EUR where its source says 140 EUR."
    )
    assert first(explain_run(suppliers.crew.runs("scan")[-1])) == ("scan", "unsupported_figure")


@pytest.mark.parametrize(("sourced", "expected"), [(False, "healthy"), (True, ("writer", "unsupported_figure"))])
def test_an_invented_figure_is_a_cause_only_where_every_figure_needs_a_source(suppliers, sourced, expected):
    suppliers.with_baselines(outcome={"sourced": sourced})
    answer = says(f"{NEWS['alpen']}\n\nOur own margin is near 37%.")

    assert first(suppliers.week(suppliers.watch, hands=suppliers.news("alpen"), writer=[answer])) == expected
