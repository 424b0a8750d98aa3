"""A small fleet with one of everything that the overview draws, and ways to read its pages."""

from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import User
from tests.support.outside import calls, says, tool

OWNER, BACKUP = "owner@example.com", "backup@example.com"


class Newsroom:
    """The scout reads three sites and hands over to the writer; the desk escalates, so it waits for a person."""

    def __init__(self, crew, outside):
        self.crew, self.outside, self.url = crew, outside, f"/fleets/{crew.slug}/"
        self.sites = [outside.serve(f"/site-{number}", "<p>News</p>") for number in range(3)]
        self.script(["A price fell"], "A price fell, says the first site.")
        roles = {
            "scout": {
                "prompt": "You play scout.",
                "sources": self.sites,
                "tools": ["fetch_page"],
                "memory": {"write": ["notes"]},
                "triggers": [{"cron": "0 9 1 1 *"}],
            },
            "writer": {
                "prompt": "You play writer.",
                "memory": {"read": ["notes"]},
                "delegates": ["checker"],
                "evals": [{"name": "long enough", "check": "size(output) > 20"}],
            },
            "checker": outside.role(
                "checker", calls(tool("fetch_page", url=self.sites[0] + "#top")), says("True."), tools=["fetch_page"]
            ),
            "desk": outside.role("desk", calls(tool("escalate", **ESCALATION)), says("Asked."), tools=["escalate"]),
        }
        crew.apply(
            roles,
            owner=OWNER,
            backup_owner=BACKUP,
            timezone="Asia/Tokyo",
            budgets=[{"usd": 50, "per": "month"}],
            handoffs=[
                {"handoff": "findings", "producer": "scout", "consumer": "writer", "schema": {"items": ["string"]}}
            ],
            outcomes={"briefing": {"role": "writer", "expect": "size(output) > 20"}},
        )
        self.owner = User.objects.get(email=OWNER)

    def script(self, findings, briefing):
        self.outside.role(
            "scout",
            calls(*(tool("fetch_page", url=site) for site in self.sites)),
            calls(tool("memory_write", key="notes/latest", value=findings), tool("handoff_findings", items=findings)),
            says("Handed over."),
        )
        self.outside.role("writer", calls(tool("memory_read", key="notes/latest")), says(briefing))

    def good_week(self):
        return self.crew.run("scout")

    def bad_week(self):
        """Every run succeeds, but a site is down and the briefing is empty."""
        self.outside.serve("/site-2", "Down", status=503)
        self.script([], "No news.")
        return self.crew.run("scout")


ESCALATION = {"customer": "Acme", "cause": "A refund is disputed.", "recommendation": "Refund it."}


def texts(response, selector):
    assert response.status_code == 200
    return [" ".join(node.text(separator=" ").split()) for node in LexborHTMLParser(response.text).css(selector)]


def links(response, selector):
    return [node.attributes["href"] for node in LexborHTMLParser(response.text).css(selector)]
