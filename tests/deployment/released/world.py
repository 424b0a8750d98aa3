"""The two fleets in the release's data, and the outside world that they were recorded against."""

import csv
import json
import time
from datetime import datetime

from tests.support.judges import GROUNDED, rules
from tests.support.outside import Outside, calls, says, tool
from tests.support.product import Product, eventually

# Page baselines and pinned tools hold their addresses, so the world must be where it was.
PORT = 18419
OWNER, PASSWORD, TOKEN = "owner@example.com", "not-a-secret", "fd_not-a-secret"
OUTSIDE_TRACE = "5b8efff798038103d269b633813fc60c"


class World(Outside):
    def __init__(self):
        super().__init__()
        self.scripts[""] = self.scripts["judge"] = lambda _: rules("pass")
        self.news, self.shop = self._news(), self._shop()

    def server_bind(self):
        self.server_address = ("127.0.0.1", PORT)
        eventually(self._bind, f"port {PORT} to be free", seconds=300)

    def _bind(self):
        try:
            super().server_bind()
        except OSError:
            time.sleep(1)
            return False
        return True

    def set_price(self, price):
        self.serve("/prices", f"Basic costs $9.\nPro costs ${price}.", content_type="text/plain")

    def _news(self):
        """Nothing in it moves until a person acts."""
        scan = self.role(
            "scan",
            calls(tool("watch_page", url=f"{self.url}/prices"), tool("search_knowledge", query="refunds")),
            calls(tool("delegate", role="checker", task="Is it a rise?")),
            calls(tool("memory_write", key="watch/acme", value={"note": "Grüße"}), tool("handoff_findings", site=7)),
            calls(tool("handoff_findings", site="acme")),
            says("Scanned."),
            tools=["watch_page"],
            delegates=["checker"],
            knowledge=["faq"],
            memory={"write": ["watch"]},
        )
        writer = self.role(
            "writer",
            calls(tool("memory_read", key="watch/acme")),
            says("Acme raised its price, says the okapi."),
            memory={"read": ["watch"]},
            deliver=[{"webhook": self.serve("/briefings", {"ok": True})}],
            evals=[{"name": "short", "check": "size(output) < 99"}, GROUNDED],
        )
        roles = {
            "scan": scan,
            "checker": self.role("checker", says("Yes.")),
            "writer": writer,
            "chat": self.role("chat", lambda request: says(f"Reply {request.turn}.")),
            "author": self.role("author", calls(tool("handoff_draft", title="Wombats")), says("Drafted.")),
            "printer": self.role("printer", says("Printed.")),
            "pay": self.role("pay", calls(tool("refund", amount=900)), says("Paid."), tools=["refund"]),
        }
        findings = {"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"site": "string"}}
        draft = {"handoff": "draft", "producer": "author", "consumer": "printer", "schema": {"title": "string"}}
        return {
            "roles": roles,
            "owner": OWNER,
            "budgets": [{"usd": 50, "per": "month"}],
            "alerts": [{"webhook": self.serve("/alerts", {"ok": True})}],
            "handoffs": [findings, draft | {"approval": True}],
            "outcomes": {"briefing": {"role": "writer"}},
            "tools": {"refund": self.http_tool("refund", {"amount": "number"})},
            "hooks": [
                {"name": "cap", "event": "pre_tool_use", "tool": "refund", "decision": "ask", "reason": "Large."}
            ],
        }

    def _shop(self):
        """It was at work when the release was killed, and goes on by itself."""
        roles = {
            "lead": self.role(
                "lead",
                calls(tool("delegate", role="counter", task="Count the stock.")),
                says("All counted."),
                delegates=["counter"],
                timeout="1h",
            ),
            "counter": self.role("counter", says("Twelve."), timeout="1h"),
            "clerk": self.role("clerk", says("Filed."), deliver=[{"webhook": self.serve("/files", {"ok": True})}]),
        }
        return {"roles": roles, "owner": OWNER}


def sign_in(product: Product):
    product.http.get("/sign-in/")
    form = {"email": OWNER, "password": PASSWORD, "csrfmiddlewaretoken": product.http.cookies["csrftoken"]}
    assert product.http.post("/sign-in/", data=form).status_code == 302


def spend(product: Product):
    return list(csv.DictReader(product.http.get("/fleets/news/spend.csv").content.decode("utf-8-sig").splitlines()))


def otlp_export(moment: datetime):
    """An agent of another framework, whose tool call failed."""

    def span(span_id, name, attributes, **more):
        began = int(moment.timestamp()) * 10**9
        return {
            "traceId": OUTSIDE_TRACE,
            "spanId": span_id * 16,
            "name": name,
            "startTimeUnixNano": began,
            "endTimeUnixNano": began + 10**9,
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in attributes.items()
            ],
            **more,
        }

    failed = {"parentSpanId": "a" * 16, "status": {"code": 2, "message": "The quokka is away."}}
    usage = {"request.model": "claude-sonnet-5-5", "usage.input_tokens": "300", "usage.output_tokens": "20"}
    spans = [
        span("a", "invoke_agent planner", {"operation.name": "invoke_agent", "agent.name": "planner"}),
        span("b", "execute_tool lookup", {"operation.name": "execute_tool", "tool.name": "lookup"}, **failed),
        span("c", "chat", {"operation.name": "chat", **usage}, parentSpanId="a" * 16),
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
