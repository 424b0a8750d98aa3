"""A small chain with one of everything: scan reads two sites, asks a sub-agent, and hands over to writer."""

from tests.support.outside import Raw, calls, says, tool

FINDINGS = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"items": [{"site": "string"}]}}
AUDIT = {
    "name": "audit",
    "event": "pre_tool_use",
    "tool": "memory_write",
    "decision": "allow",
    "reason": "It is logged.",
}


def run_watchlist(crew, outside, *, site_down=False, briefing="# Briefing\n\nAcme **raised** its price.", note=""):
    """Returns the runs of scan and writer."""
    acme = outside.serve("/acme", "Pro costs $59. Prüfung bestanden.", content_type="text/plain")
    globex = outside.serve("/globex", lambda _: Raw("Nothing new.", 404 if site_down else 200, "text/plain"))
    scan = outside.role(
        "scan",
        calls(tool("fetch_page", url=acme), tool("fetch_page", url=globex)),
        calls(tool("delegate", role="checker", task="Is $59 a rise?")),
        calls(
            tool("memory_write", key="watch/acme", value={"price": 59}), tool("handoff_findings", items=[{"site": 7}])
        ),
        calls(tool("handoff_findings", items=[{"site": "acme"}])),
        says("Scanned."),
        tools=["fetch_page", "escalate"],
        sources=[acme, globex],
        delegates=["checker"],
        memory={"write": ["watch"]},
    )
    scan["prompt"] += note
    writer = outside.role(
        "writer", calls(tool("memory_read", key="watch/acme")), says(briefing), memory={"read": ["watch"]}
    )
    roles = {"scan": scan, "checker": outside.role("checker", says("Yes, from $49.")), "writer": writer}
    crew.apply(roles, handoffs=[FINDINGS], hooks=[AUDIT])
    return crew.run("scan"), crew.runs("writer")[-1]
