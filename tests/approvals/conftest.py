import pytest

from tests.support.outside import calls, says, tool
from tests.support.pages import OWNER

CAP = {"name": "cap", "event": "pre_tool_use", "tool": "refund", "when": "input.amount > 500", "decision": "ask"}
LEADS = {"handoff": "leads", "producer": "intake", "consumer": "writer", "approval": True}
LEADS |= {"schema": {"urgent": "boolean", "note?": "string", "leads": [{"company": "string", "size": "integer"}]}}
PAYLOAD = {"urgent": False, "leads": [{"company": "Alder\r\n", "size": 5}, {"company": "007", "size": 9}]}


@pytest.fixture
def shop(crew, outside):
    """Defines a role that refunds 900, and one that hands over two leads. `heard` is what their model was sent."""

    def shop(*hooks, cap=None, handoff=None, **keys):
        def once(call):
            def script(request):
                if len(request.messages) == 1:
                    return calls(call)
                shop.heard.append(str(request.messages[-1]))
                return says("Done.")

            return script

        roles = {
            "a": outside.role("a", once(tool("refund", customer="c-17", amount=900)), tools=["refund"]),
            "intake": outside.role("intake", once(tool("handoff_leads", **PAYLOAD))),
            "writer": outside.role("writer"),
        }
        tools = {"refund": outside.http_tool("refund", {"customer": "string", "amount": "number"})}
        rules = [CAP | (cap or {}), *({"event": "pre_tool_use", "tool": "refund"} | hook for hook in hooks)]
        return crew.apply(roles, owner=OWNER, tools=tools, hooks=rules, handoffs=[LEADS | (handoff or {})], **keys)

    shop.heard = []
    return shop


@pytest.fixture
def refunds(outside):
    return lambda: [visit.json for visit in outside.visits["/refund"]]
