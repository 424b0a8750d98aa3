"""The shortest chain in which a figure can be passed on, changed or lost."""

from tests.support.outside import calls, says, tool

NOTES = {"handoff": "notes", "producer": "scan", "consumer": "writer", "schema": {"items": ["string"]}}


def relay(crew, outside, page, summary, answer):
    """scan reads the page and hands over the summary, and writer answers."""
    url = outside.serve("/page", page, content_type="text/plain")
    script = calls(tool("fetch_page", url=url)), calls(tool("handoff_notes", items=[summary])), says("Done.")
    roles = {
        "scan": outside.role("scan", *script, tools=["fetch_page"]),
        "writer": outside.role("writer", says(answer)),
    }
    crew.apply(roles, handoffs=[NOTES], outcomes={"briefing": {"role": "writer"}})
    crew.run("scan")
    return crew.runs("writer")[-1], url
