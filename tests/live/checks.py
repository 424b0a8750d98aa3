"""What `make test-live` tries. Each check looks at what happened in the made-up world, and not only at a status."""

import json
import re

from apps.core.text import clip
from apps.demo import samples
from apps.demo.world import state
from apps.evals.models import Grade
from apps.runs.models import ToolCall
from tests.live.session import expect

WRITER = "competitive-briefing-writer"
FORM = {"due date": "2027-03-01", "größe": 42}


def watchlist(session):
    """Two scans of a site whose prices change in between, the hand-off, the briefing, and a question."""
    definition = session.example(samples.WATCHLIST)
    definition["roles"][samples.SCAN]["sources"] = ["https://bolt.example/pricing"]
    fleet = session.apply(definition)
    session.run(fleet, samples.SCAN)
    scan = session.run(fleet, samples.SCAN)
    findings = scan.handoffs.get(status="delivered").payload["findings"]
    expect(findings, "The second scan handed over no finding, although a price had changed.")
    diffs = [entry.version.value["diff"] for entry in fleet.memory_entries.filter(key__startswith="watchlist/diffs/")]
    prices = re.findall(r"^\+.*?(\$\d+)", "\n".join(diffs), re.MULTILINE)
    expect(prices, "No diff with the new price was stored.")
    briefing = fleet.runs.filter(role__name=WRITER).latest("created_at")
    _expect_mention(briefing, prices[0])
    _expect_verdicts(briefing)
    _expect_mention(session.run(fleet, samples.RESPONDER, "What exactly changed in Bolt's pricing?"), prices[0])


def support(session):
    """Delegation, three HTTP tools and their hooks."""
    fleet = session.apply(session.example(samples.SUPPORT))
    message = "Please refund order A-1017 in full, we no longer need it. office@tidewater.example, postcode 20457."
    session.run(fleet, "support-router", message)
    paid = [(payment.order, payment.amount) for payment in state.read().payments.values()]
    expect(paid == [("A-1017", 120)], f"The billing service should have paid 120 on A-1017 once, and paid {paid}.")


def research(session):
    """A coordinator, a searcher and an analyst. Only the document itself holds the figure."""
    fleet = session.apply(session.example(samples.RESEARCH))
    question = "Why is there churn in planning software, and how many customers name a price rise?"
    _expect_mention(session.run(fleet, "research-coordinator", question), "38")


def judge(session):
    """Structured output. One criterion is met and one is not, so a judge that always agrees is found out."""
    evals = [
        {"name": "true", "judge": "The output names Paris."},
        {"name": "false", "judge": "The output is a recipe for soup."},
    ]
    fleet = session.apply({"fleet": "judge", "roles": {"guide": {"prompt": "Answer in one sentence.", "evals": evals}}})
    run = session.run(fleet, "guide", "What is the capital of France?")
    _expect_mention(run, "Paris")
    _expect_verdicts(run)
    for name, wanted in (("true", Grade.Status.PASSED), ("false", Grade.Status.FAILED)):
        grade = run.grades.get(name=name)
        expect(grade.status == wanted, f"The judge gave {grade.status} for {grade.spec.judge!r}: {grade.reason}")


def search(session):
    """The service's own web search."""
    role = {"prompt": "Search the web exactly once, then answer in one sentence.", "tools": ["web_search"]}
    fleet = session.apply({"fleet": "search", "roles": {"searcher": role}})
    run = session.run(fleet, "searcher", "What is the newest release of Django?")
    found = run.calls.filter(name="web_search", state=ToolCall.State.OK)
    expect(found.exists(), f"No search succeeded. The answer was: {clip(run.output, 300)!r}")
    expect(run.spend.filter(web_searches__gt=0).exists(), "The search is missing from the ledger.")


def schemas(session):
    """A hand-off whose schema the API would refuse as it is written."""
    schema = {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": {
            "due date": {"type": "string", "format": "date"},
            "größe": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
        },
        "anyOf": [{"required": ["due date"]}, {"required": ["größe"]}],
        "additionalProperties": False,
    }
    roles = {"clerk": {"prompt": "Hand the form over with both fields."}, "archive": {"prompt": "Reply with: Filed."}}
    handoff = {"handoff": "form", "producer": "clerk", "consumer": "archive", "json_schema": schema}
    fleet = session.apply({"fleet": "schemas", "roles": roles, "handoffs": [handoff]})
    session.run(fleet, "clerk", "The due date is 2027-03-01, and the size (größe) is 42.")
    received = json.loads(fleet.runs.get(role__name="archive").input)
    expect(received == FORM, f"The consumer should have got {FORM}, and got {received}.")


def _expect_mention(run, fact):
    expect(fact in run.output, f"{run.role.name} does not mention {fact}: {clip(run.output, 300)!r}")


def _expect_verdicts(run):
    for grade in run.grades.filter(kind=Grade.Kind.JUDGE):
        expect(grade.status != Grade.Status.UNGRADED, f"The judge {grade.name!r} gave no verdict: {grade.reason}")


# The smallest come first, so that a wrong key or model shows at once.
CHECKS = {check.__name__: check for check in (judge, schemas, search, support, research, watchlist)}
