"""A scan that hands findings to a writer, and a responder that reads them from memory."""

from apps.diagnosis.explain import explain_outcome
from apps.traces.writer import write_spans
from tests.support.outside import calls, says, tool
from tests.traces.spans import TRACE, agent, record

KEY = "watchlist/findings/{week}"
FINDING = {"domain": "acme.example", "summary": "Pro went from 49 to 59."}
FIELDS = {"domain": "string", "summary": "string"}
PAGE = "<h1>Pricing</h1><p>The Pro plan costs 59 a month and includes ten seats.</p>"
BRIEFING = "# Briefing\n\nAcme raised the price of its **Pro** plan."


def store(findings=(FINDING,), key=KEY):
    return calls(tool("memory_write", key=key, value=list(findings)))


def hand_over(findings=(FINDING,)):
    return calls(tool("handoff_findings", findings=list(findings)))


def briefer(key=KEY):
    def script(request):
        if request.turn == 0:
            return calls(tool("memory_read", key=key))
        return says(BRIEFING if "Pro went" in str(request.results) else "-")

    return script


def found(diagnosis):
    return [(cause.code, cause.role) for cause in diagnosis.causes]


def send_failed_trace(fleet):
    search = record(2, 1, name="search", kind="tool", status="error", error="<b>quota</b> used up")
    write_spans(fleet.pk, [agent(1, "planner", status="error"), search])
    return TRACE


class Watchlist:
    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside
        self.sites = [f"{outside.url}/site{number}" for number in range(4)]
        self.fetch_all = calls(*(tool("fetch_page", url=url) for url in self.sites))

    def build(self, findings=(FINDING,), *, down=(), scan=None, writer=None, roles=None, handoff=None, **keys):
        """`scan` and `writer` are scripts. `roles` adds keys to a role, or adds a role."""
        for number in range(len(self.sites)):
            self.outside.serve(f"/site{number}", PAGE, status=503 if number in down else 200)
        scan = scan or [self.fetch_all, store(findings), hand_over(findings), says("Scanned.")]
        role, reads = self.outside.role, {"read": ["watchlist"]}
        defined = {
            "scan": role("scan", *scan, tools=["fetch_page"], memory={"write": ["watchlist"]}),
            "writer": role("writer", *writer or [briefer()], memory=reads),
            "responder": role("responder", briefer(), memory=reads),
        }
        for name, more in (roles or {}).items():
            defined[name] = defined.get(name, {}) | more
        contract = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"findings": [FIELDS]}}
        outcomes = {"briefing": {"role": "writer", "expect": "size(output) > 20"} | keys.pop("outcome", {})}
        return self.crew.apply(defined, **{"handoffs": [contract | (handoff or {})], "outcomes": outcomes} | keys)

    def why(self):
        return explain_outcome(self.crew.fleet, "briefing")

    def week(self, *args, **options):
        """Builds the fleet, runs the scan and all that follows, and asks about the briefing."""
        self.build(*args, **options)
        self.crew.run("scan")
        return self.why()
