"""A scan that watches suppliers' notices and may call a service, and a writer whose answer is the briefing."""

from apps.diagnosis.explain import explain_outcome
from tests.support.outside import calls, says, tool

NEWS = {
    "alpen": "Steel shelving now costs 140 EUR a bay.",
    "borkum": "The Kassel warehouse shuts on 3 May.",
    "cuxland": "Returns are no longer collected by courier.",
}
TERMS = "<h1>Notices</h1><p>Orders leave our works within two days, and carriage is free in the region.</p>"
ORDERS = {"orders": [{"id": "A-17", "state": "late"}, {"id": "A-18", "state": "open"}], "total": 2}


def hand_over(findings):
    return calls(tool("handoff_notices", findings=findings))


def briefing(findings):
    lines = "".join(f"\n- {finding['supplier']}: {finding['summary']}" for finding in findings)
    return says(f"What the suppliers changed this week:{lines}" if findings else "No news.")


def first(diagnosis):
    return next(((cause.role, cause.code) for cause in diagnosis.causes), diagnosis.verdict)


class Suppliers:
    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside
        self.sites = {name: self.post(name, "") for name in NEWS}
        self.watch = calls(*(tool("watch_page", url=url) for url in self.sites.values()))
        self.guess = calls(tool("fetch_page", url=outside.serve("/alpen/press", "", status=404)))

    def post(self, name, notice, **options):
        return self.outside.serve(f"/{name}", f"{TERMS}<p>{notice}</p>", **options)

    def news(self, *names):
        """Posts each supplier's news, and gives the findings."""
        for name in names:
            self.post(name, NEWS[name])
        return [{"supplier": name, "summary": NEWS[name]} for name in names]

    def build(self, *, scan=(), writer=(), roles=(), outcome=(), orders=(), fields=(), **keys):
        role, memory = self.outside.role, {"write": ["supply"]}
        tools = ["watch_page", "fetch_page", "orders"]
        defined = {
            "scan": role("scan", tools=tools, sources=list(self.sites.values()), memory=memory) | dict(scan),
            "writer": role("writer", memory={"read": ["supply"], "write": ["briefings"]}) | dict(writer),
        }
        schema = {"findings": [{"supplier": "string", "summary": "string (max 90 chars)", **dict(fields)}]}
        self.crew.apply(
            defined | dict(roles),
            tools={"orders": self.outside.http_tool("orders", {"q?": "string"}, ORDERS, method="GET") | dict(orders)},
            handoffs=[{"handoff": "notices", "producer": "scan", "consumer": "writer", "schema": schema}],
            outcomes={"briefing": {"role": "writer", "expect": "size(output) > 30", **dict(outcome)}},
            **keys,
        )
        return self

    def with_baselines(self, **keys):
        self.build(**keys).week(self.watch, hands=[])
        return self

    def week(self, *scan, hands=None, writer=None):
        ending = [] if hands is None else [hand_over(hands), says("Handed over.")]
        self.outside.role("scan", *scan, *ending)
        self.outside.role("writer", *writer or [briefing(hands or [])])
        self.crew.run("scan")
        return self.why()

    def why(self):
        return explain_outcome(self.crew.fleet, "briefing")
