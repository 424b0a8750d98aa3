"""One fleet that uses everything: a contract, memory, knowledge, approvals, evals and conversations."""

from apps.knowledge.documents import add_documents
from apps.runs import conversations
from apps.runs.states import Trigger
from tests.support.crew import TESTER
from tests.support.outside import calls, says, tool
from tests.support.pages import MARKUP, OWNER, ROLE_OWNER

FIELDS = {"domain": "string", "kind": "enum[blog, pricing]", "ref": "storage-key"}
FINDING = {"domain": MARKUP, "kind": "pricing", "ref": "watch/acme"}


class Office:
    def __init__(self, crew, outside):
        self.crew, self.outside = crew, outside

    def apply(self, *, findings=(FINDING,), value="-49 +59", fields=FIELDS, contract=None, memory=None, **writer):
        role = self.outside.role
        work = calls(tool("memory_write", key="watch/acme", value=value), tool("handoff_news", findings=list(findings)))
        reads = calls(tool("memory_read", key="watch/acme"), tool("memory_read", key="watch/none"))
        evals = [{"name": "too short", "check": "size(output) > 3"}]
        writer = {"memory": {"read": ["watch"]}, "knowledge": ["faq"], "evals": evals, "owner": ROLE_OWNER} | writer
        roles = {
            "scan": role("scan", work, says("Scanned."), memory={"write": ["watch"]}),
            "writer": role("writer", reads, says(f"**Briefing** {MARKUP}"), **writer),
            "billing": role("billing", calls(tool("refund", amount=900)), says("Done."), tools=["refund"]),
        }
        news = {"handoff": "news", "producer": "scan", "consumer": "writer", "schema": {"findings": [fields]}}
        return self.crew.apply(
            roles,
            owner=OWNER,
            handoffs=[news | (contract or {})],
            memory={"watch": memory or {"ttl": "30d", "max_entries": 10}},
            tools={"refund": self.outside.http_tool("refund", {"amount": "number"})},
            hooks=[{"name": "cap", "event": "pre_tool_use", "tool": "refund", "decision": "ask"}],
        )

    def chat(self, text, name="Prices"):
        return self.crew.run("writer", text, trigger=Trigger.CHAT, conversation=name)

    def work(self, week):
        """Adds rows to every page."""
        fields = FIELDS | {"kind": f"enum[blog, pricing, kind{week}]"}
        fleet = self.apply(fields=fields, value=f"Week {week}", description=f"Week {week}")
        self.crew.run("scan")
        self.crew.run("billing")
        conversations.fork(self.chat(f"Question {week}").conversation, f"Fork {week}", actor=TESTER)
        add_documents(fleet, "faq", [(f"{week}.md", b"# Refunds\nWithin 30 days.")], actor=TESTER)

    def pages(self):
        fleet = self.crew.fleet
        paths = {
            "queue": "queue/",
            "approvals": "approvals/",
            "handoffs": "handoffs/",
            "handoff": f"handoffs/{fleet.handoffs.earliest('created_at').id}/",
            "contract": "contracts/news/",
            "memory": "memory/",
            "memory log": "memory/?log=all",
            "memory entry": "memory/entries/watch/acme",
            "role": "roles/writer/",
            "chat": "roles/writer/chat/",
            "conversations": "conversations/",
            "conversation": f"conversations/{fleet.conversations.get(name='Prices').pk}/",
            "knowledge": "knowledge/?q=refunds",
        }
        return {name: f"/fleets/{fleet.slug}/{path}" for name, path in paths.items()}
