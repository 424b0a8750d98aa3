import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.engine import decisions, triggers
from apps.knowledge.documents import add_documents
from apps.provenance import given, tracing
from apps.retention import chains
from apps.runs.locking import locked_fleet
from apps.runs.models import Run
from tests.support.crew import TESTER, drain
from tests.support.outside import Raw, calls, in_order, says, tool
from tests.support.relay import NOTES, relay
from tests.support.searching import CITED, PAGE, found, search, searched


def traced(run):
    return {figure.text: figure for figure in tracing.trace(run, run.output)}


def verdicts(run):
    return {text: (figure.status, figure.role) for text, figure in traced(run).items()}


def test_a_figure_leads_across_roles_and_languages_to_its_page(crew, outside):
    page = "Ein Regal kostet jetzt 1.299,00 € statt 999 €."
    writer, url = relay(crew, outside, page, "A rack went from 999 to 1299 EUR.", "From €999 to €1,299: 30% more.")
    price, rise = traced(writer)["€1,299"], traced(writer)["30%"]
    assert (price.status, price.subject, price.carried_by) == ("sourced", url, ("scan", "writer"))
    assert page in price.excerpt
    assert price.span_id == crew.runs("scan")[0].calls.get(name="fetch_page").span_id
    assert (rise.status, rise.role, rise.note) == ("derived", "writer", "(€1,299 − €999) ÷ €999")


def test_a_misquote_is_laid_at_the_role_that_made_it(crew, outside):
    right, wrong = "The Pro plan now costs 59 EUR a month.", "The Pro plan now costs 95 EUR a month."
    for summary, role in ((wrong, "scan"), (right, "writer")):
        writer, url = relay(crew, outside, right, summary, wrong)
        figure = traced(writer)["95 EUR"]
        assert (figure.status, figure.role, figure.instead_of, figure.subject) == ("unsourced", role, "59 EUR", url)


def test_a_currency_that_is_changed_after_a_bare_number_is_the_later_roles(crew, outside):
    writer, _ = relay(crew, outside, "Pro costs 59 €.", "Pro costs 59", "Pro costs $59.")
    figure = traced(writer)["$59"]
    assert (figure.status, figure.role, figure.instead_of) == ("unsourced", "writer", "59 €")


def test_an_answer_without_figures_costs_no_query(crew, outside):
    writer, _ = relay(crew, outside, "Pro costs 59 €.", "Nothing", "Nothing changed.")
    with CaptureQueriesContext(connection) as queries:
        assert tracing.trace(writer, writer.output) == []
    assert not queries


def test_no_echo_makes_a_source(crew, outside):
    refund = outside.http_tool("refund", {"amount": "number"}, {"refunded": 95, "ticket": 7781})
    script = [
        calls(tool("refund", amount=95), tool("memory_write", key="n/a", value="The fee is 417 EUR")),
        calls(tool("memory_read", key="n/a"), tool("handoff_notes", items=6120)),
        calls(tool("delegate", role="helper", task="Is a stock of 830 enough?"), tool("handoff_notes", items=[])),
        says("Refunded 95 on ticket 7781. The fee is 417 EUR. We have 6120 left, and a stock of 830."),
    ]
    roles = {
        "scan": outside.role("scan", *script, tools=["refund"], memory={"write": ["n"]}, delegates=["helper"]),
        "helper": outside.role("helper", says("A stock of 830 is enough.")),
        "writer": outside.role("writer", says("Fine.")),
    }
    crew.apply(roles, tools={"refund": refund}, handoffs=[NOTES])
    run = crew.run("scan")
    invented = dict.fromkeys(["95", "417 EUR", "6120", "830"], ("unsourced", "scan"))
    assert verdicts(run) == {"7781": ("sourced", "scan"), **invented}
    assert traced(run)["7781"].subject == "refund"


def test_a_result_that_only_agrees_with_the_model_is_a_source(crew, outside):
    orders = [{"created": "2027-03-14", "stock": 10, "price": 417}, {"created": "2027-03-15"}, {"created": ""}]
    listing = outside.http_tool("orders", {"since": "string", "limit": "integer"}, {"orders": orders})
    script = [
        calls(tool("memory_write", key="n/a", value={"price": 417}), tool("orders", since="2027-03-14", limit=10)),
        says("The order of 14 March has a stock of 10, at a price of 417."),
    ]
    role = outside.role("a", *script, tools=["orders"], memory={"write": ["n"]})
    crew.apply({"a": role}, tools={"orders": listing})
    assert [figure.subject for figure in traced(crew.run("a")).values()] == ["orders"] * 3


def test_what_a_sub_agent_read_or_made_up_is_its_own(crew, outside):
    url = outside.serve("/page", "Acme has 412 staff.", content_type="text/plain")
    report = says("Acme has 412 staff. It was founded in 1987.")
    roles = {
        "lead": outside.role("lead", calls(tool("delegate", role="a", task="Acme?")), report, delegates=["a"]),
        "a": outside.role("a", calls(tool("fetch_page", url=url)), report, tools=["fetch_page"]),
    }
    crew.apply(roles)
    assert verdicts(crew.run("lead")) == {"412": ("sourced", "a"), "1987": ("unsourced", "a")}


def remembered(crew, outside):
    write = calls(tool("memory_write", key="n/a", value={"rent": "740 EUR", "deposit": "2,100 EUR"}))
    answer = says("The rent is 740 EUR, and the deposit 2,100 EUR.")
    roles = {
        "keeper": outside.role("keeper", write, says("Kept."), memory={"write": ["n"]}),
        "reader": outside.role("reader", calls(tool("memory_read", key="n/a")), answer, memory={"read": ["n"]}),
    }
    crew.apply(roles)
    return crew.run("keeper", "The rent is 740 EUR."), crew.run("reader")


def test_memory_leads_into_an_earlier_chain_until_that_expires(crew, outside):
    keeper, reader = remembered(crew, outside)
    assert verdicts(reader) == {"740 EUR": ("sourced", "keeper"), "2,100 EUR": ("unsourced", "keeper")}
    for forget in (chains.expire_payloads, chains.delete):
        with locked_fleet(crew.fleet) as fleet:
            forget(fleet, [keeper.trace_id])
        assert {figure.status for figure in traced(reader).values()} == {"unknown"}
        assert "any more" in traced(reader)["740 EUR"].note


def test_a_saved_diff_is_the_page_itself(crew, outside):
    url = outside.serve("/page", "Pro costs 49 EUR.", content_type="text/plain")
    scan = outside.role("scan", calls(tool("watch_page", url=url)), says("Seen."), tools=["watch_page"])
    roles = {"scan": scan | {"memory": {"write": ["n"]}}}
    crew.apply(roles)
    crew.run("scan")
    outside.serve("/page", "Pro costs 59 EUR.", content_type="text/plain")
    key = crew.run("scan").memory_writes.get().key
    reader = outside.role("reader", calls(tool("memory_read", key=key)), says("Pro: 59 EUR"), memory={"read": ["n"]})
    crew.apply(roles | {"reader": reader})
    figure = traced(crew.run("reader"))["59 EUR"]
    assert (figure.status, figure.subject, figure.carried_by) == ("sourced", url, ("scan", "reader"))


def test_earlier_turns_of_a_conversation_count(crew, outside):
    crew.apply({"chat": outside.role("chat", lambda _: says("Order 4471 weighs 38 kg."))})
    first = crew.run("chat", "Where is order 4471?", conversation="c")
    figures = traced(crew.run("chat", "Again, please.", conversation="c"))
    assert (figures["4471"].status, figures["4471"].subject, figures["4471"].run_id) == ("sourced", "input", first.id)
    assert (figures["38"].status, figures["38"].run_id) == ("unsourced", first.id)


def test_an_answer_that_is_worded_like_the_last_does_not_misquote_it(crew, outside):
    answers = [says(f"That plan costs ${price} a month, with support.") for price in (1059, 1149, 1194)]
    crew.apply({"chat": outside.role("chat", in_order(*answers))})
    crew.run("chat", '{"pro": 1059}', conversation="c")
    [given] = traced(crew.run("chat", '{"team": 1149}', conversation="c")).values()
    assert (given.status, given.subject, given.instead_of) == ("sourced", "input", None)
    [garbled] = traced(crew.run("chat", "Again, please.", conversation="c")).values()
    assert (garbled.status, garbled.instead_of) == ("unsourced", "$1149")


def test_documents_and_a_persons_note_are_sources(crew, outside):
    ask = tool("escalate", customer="Jo", cause="She wants 80 EUR.", recommendation="Pay.")
    script = calls(tool("search_knowledge", query="returns 30 days"), ask), says("Returns take 30 days. We pay 80 EUR.")
    fleet = crew.apply({"a": outside.role("a", *script, tools=["escalate"], knowledge=["faq"])})
    add_documents(fleet, "faq", [("terms.md", b"Returns take 30 days.")], actor=TESTER)
    decisions.decide(crew.run("a").approvals.get(), approve=True, actor=TESTER, note="Pay the 80 EUR.")
    drain()
    subjects = {text: (figure.status, figure.subject) for text, figure in traced(crew.runs("a")[0]).items()}
    assert subjects == {"30": ("sourced", "terms.md"), "80 EUR": ("sourced", "escalate")}


def test_what_a_search_did_not_cite_may_still_be_on_its_pages(crew, outside):
    reply = searched(search(), found(), *CITED, {"type": "text", "text": " Acme has 412 staff."})
    crew.apply({"a": outside.role("a", reply, tools=["web_search"])})
    figures = traced(crew.run("a"))
    assert (figures["$59"].status, figures["$59"].subject) == ("sourced", PAGE["url"])
    assert figures["412"].status == "unknown"


def test_a_retry_leads_to_the_same_producer(crew, outside):
    writer, url = relay(crew, outside, "Pro costs 59 EUR.", "Pro costs 59 EUR.", "Pro costs 59 EUR.")
    triggers.retry(writer, actor=TESTER)
    drain()
    assert traced(crew.runs("writer")[1])["59 EUR"].subject == url


def test_a_figure_that_a_person_corrected_is_theirs(crew, outside):
    scan = outside.role("scan", calls(tool("handoff_notes", items=["Pro costs 95 EUR."])), says("Done."))
    roles = {"scan": scan, "writer": outside.role("writer", says("Pro costs 62 EUR."))}
    crew.apply(roles, handoffs=[NOTES | {"approval": True}])
    approval = crew.run("scan", "Pro costs 59 EUR.").approvals.get()
    decisions.decide(approval, approve=True, actor=TESTER, input={"items": ["Pro costs 62 EUR."]})
    drain()
    figure = traced(crew.runs("writer")[0])["62 EUR"]
    assert (figure.status, figure.subject) == ("sourced", "person")


def test_through_a_join_each_figure_leads_to_its_own_branch(crew, outside):
    def size(request):
        text = "Acme has 412 staff." if "Acme" in request.text else "Bolt has 87 staff."
        return says("Done.") if request.results else calls(tool("handoff_sizes", text=text))

    roles = {
        "scan": outside.role("scan", calls(tool("handoff_notes", items=["Acme has 412 staff.", "Bolt"])), says("Ok.")),
        "sizer": outside.role("sizer", size),
        "writer": outside.role("writer", says("2 firms: Acme has 412 staff. Bolt has 87 staff."), join="all"),
    }
    sizes = {"handoff": "sizes", "producer": "sizer", "consumer": "writer", "schema": {"text": "string"}}
    crew.apply(roles, handoffs=[NOTES | {"consumer": "sizer", "each": "items"}, sizes])
    crew.run("scan", "Acme has 412 staff.")
    [writer] = crew.runs("writer")
    assert verdicts(writer) == {"2": ("derived", "writer"), "412": ("sourced", "scan"), "87": ("unsourced", "sizer")}
    assert traced(writer)["412"].carried_by == ("scan", "sizer", "writer")


def test_past_the_limits_it_says_that_it_did_not_look(crew, outside, monkeypatch):
    writer, _ = relay(crew, outside, "Pro costs 59 EUR. " * 500, "Pro costs 59 EUR.", "Pro costs 59 EUR.")
    monkeypatch.setattr(given, "MAX_CHARACTERS_READ", 5000)
    figure = traced(Run.objects.get(id=writer.id))["59 EUR"]
    assert (figure.status, figure.instead_of) == ("unknown", None)
    assert "not looked for" in figure.note


def test_a_figure_leads_through_a_join_to_the_branch_that_read_it(leads, crew, outside):
    def enrich(request):
        [lead] = json.loads(request.text.splitlines()[0])["leads"]
        found = calls(tool("handoff_enriched", **lead, size=sizes[lead["company"]]))
        return [calls(tool("look", **lead)), found, says("Done.")][request.turn]

    def roles():
        digest = says("Acme has 412 employees, Bolt has 7,350 and Cove has 958.")
        return {
            "enricher": outside.role("enricher", enrich, tools=["look"]),
            "writer": outside.role("writer", digest, join="all"),
        }

    sizes = {"Acme": 412, "Bolt": 7350, "Cove": 958}
    crm = sizes | {"Cove": 61}
    look = outside.http_tool("look", {"company": "string"}, lambda it: Raw({"size": crm[it.json["company"]]}))
    leads.run(tools={"look": look}, roles=roles, enriched={"schema": {"company": "string", "size": "integer"}})
    found = {text: (figure.status, figure.run_id) for text, figure in traced(*crew.runs("writer")).items()}
    assert found == {
        "412": ("sourced", leads.branch("Acme").id),
        "7,350": ("sourced", leads.branch("Bolt").id),
        "958": ("unsourced", leads.branch("Cove").id),
    }
