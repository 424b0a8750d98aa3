"""A fleet that fans out and joins: the intake lists leads, an enricher takes each, and the writer gets them all."""

import json

from apps.engine.execution import execute
from tests.support.crew import claim_next
from tests.support.outside import api_error, blocks_of, calls, says, tool

LEADS = {
    "handoff": "leads",
    "producer": "intake",
    "consumer": "enricher",
    "each": "leads",
    "schema": {"source": "string", "leads": [{"company": "string"}]},
}
ENRICHED = {"handoff": "enriched", "producer": "enricher", "consumer": "writer", "schema": {"company": "string"}}
REFUSED = api_error(400, "invalid_request_error")


def drain():
    """Without the scheduler's jobs, which cost as much as the runs."""
    while lease := claim_next():
        execute(lease)


def given(request):
    """The run's input."""
    return json.loads(blocks_of(request.messages[0]["content"])[0]["text"])


def hands_over(contract, make):
    """A script that makes a payload of the run's input."""
    return lambda request: says("Done.") if request.turn else calls(tool(f"handoff_{contract}", **make(given(request))))


class Leads:
    """The enricher fails for the companies in `broken`."""

    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside
        self.companies, self.broken = ["Acme", "Bolt", "Cove"], set()

    def apply(self, *, join="all", leads=None, enriched=None, roles=None, handoffs=(), **keys):
        role = self.outside.role
        usual = {
            "intake": role("intake", self.list_leads),
            "enricher": role("enricher", self.enrich),
            "writer": role("writer", self.write, join=join),
        }
        contracts = [LEADS | (leads or {}), ENRICHED | (enriched or {}), *handoffs]
        keys = {"outcomes": {"digest": {"role": "writer"}}} | keys
        return self.crew.apply(usual | (roles() if roles else {}), handoffs=contracts, **keys)

    def list_leads(self, request):
        leads = [{"company": company} for company in self.companies]
        return says("Done.") if request.turn else calls(tool("handoff_leads", source="fair", leads=leads))

    def enrich(self, request):
        [lead] = given(request)["leads"]
        if lead["company"] in self.broken:
            return REFUSED
        done = says(f"{lead['company']} is a company that we now know well.")
        return done if request.turn else calls(tool("handoff_enriched", **lead))

    def write(self, request):
        named = [company for company in self.companies if company in request.text]
        return says(f"The new leads of this week are {', '.join(named)}.")

    def run(self, **keys):
        self.apply(**keys)
        intake = self.crew.start("intake")
        drain()
        intake.refresh_from_db()
        return intake

    def branch(self, company):
        """Its newest attempt."""
        return [run for run in self.crew.runs("enricher") if run.item == company][-1]

    def joined(self, role="writer"):
        """The input of the one run of the join."""
        [run] = self.crew.runs(role)
        return json.loads(run.input)

    def digest(self):
        """The companies that the writer got, and the runs that it was told are missing."""
        given = self.joined()
        companies = [payload["company"] for payload in given["handoffs"]["enriched"]]
        return companies, [entry["run_id"] for entry in given["missing"]]
