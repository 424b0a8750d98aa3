"""A simulated program with three agents. Its spans are made up, and go through the same ingest as any sender's."""

import json
from datetime import datetime, timedelta
from typing import Any

from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.errors import Refused
from apps.core.text import as_text, digest
from apps.demo import samples
from apps.fleets import definitions
from apps.fleets.spec import DEFAULT_MODEL
from apps.traces.otlp import receive

FLEET = "supplier-news"

_LABEL = "\ntitle: Supplier news (simulated)\n"
_QUESTION = "What have our suppliers announced this week?"
# For each week: the supplier, its news, and what follows. In the last week the search finds nothing, and says no more.
_WEEKS = [
    [
        ("Fernwood Paper", "Fernwood Paper raises prices by 6% from next quarter", "order before then"),
        ("Harbour Freight", "Harbour Freight opens a depot in Ghent", "ask for a new quote on Benelux routes"),
    ],
    [
        ("Kestrel Plastics", "Kestrel Plastics recalls batch 4471 of its crates", "check the stock for that batch"),
        ("Harbour Freight", "Harbour Freight adds a fuel surcharge of 3%", "update the shipping budget"),
    ],
    [
        ("Fernwood Paper", "Fernwood Paper closes its Aalst mill for 10 days", "expect later deliveries"),
        ("Kestrel Plastics", "Kestrel Plastics cuts lead times to 12 days", "lower the safety stock"),
    ],
    [],
]


def send_its_weeks() -> None:
    """Sending them twice changes nothing."""
    fleet = definitions.apply_file(samples.file_of(FLEET) + _LABEL, actor=Actor.of(samples.owner())).fleet
    for week, news in enumerate(_WEEKS):
        began = clock.now() - timedelta(weeks=len(_WEEKS) - 1 - week, minutes=1)
        resource = {"attributes": _attributes({"service.name": "simulated-program"})}
        spans = _Trace(digest(FLEET, week), began).of_a_week(news)
        export = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
        answer = receive.ingest(fleet.pk, json.dumps(export).encode(), receive.JSON)
        if answer.status != 200:
            raise Refused(f"The demo's traces were refused: {answer.body.decode()}")


class _Trace:
    def __init__(self, trace_id: str, began: datetime) -> None:
        self.trace_id, self.now = trace_id, began
        self.spans: list[dict[str, Any]] = []

    def of_a_week(self, news: list[tuple[str, str, str]]) -> list[dict[str, Any]]:
        items = [{"supplier": supplier, "headline": headline} for supplier, headline, _ in news]
        found = as_text({"items": items})
        analysis = "\n".join(f"- {headline}: {advice}." for _, headline, advice in news) or "Nothing to assess."
        note = f"# Supplier news\n\n{analysis if news else 'A quiet week.'}"

        began = self.now
        self._agent("researcher", _QUESTION, found, searched={"results": items})
        self._agent("analyst", found, analysis)
        self._agent("writer", analysis, note)
        self._add("root", "", "weekly-note (simulated)", began, {})
        return self.spans

    def _agent(self, name: str, asked: str, answer: str, searched: Any = None) -> None:
        began, sent = self.now, [_message("user", type="text", content=asked)]
        if searched is not None:
            arguments = {"query": "suppliers", "days": 7}
            call = _message("assistant", type="tool_call", name="search_news", arguments=arguments)
            self._model_call(name, sent, call)
            tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search_news"}
            tool |= {"gen_ai.tool.call.arguments": as_text(arguments), "gen_ai.tool.call.result": as_text(searched)}
            self._step(name, "execute_tool search_news", 0.6, tool)
            sent = [*sent, call, _message("tool", type="tool_call_response", response=searched)]
        self._model_call(name, sent, _message("assistant", type="text", content=answer))
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        self._add(name, "root", f"invoke_agent {name}", began, agent)

    def _model_call(self, agent: str, sent: list[Any], reply: Any) -> None:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": DEFAULT_MODEL,
            "gen_ai.input.messages": as_text(sent),
            "gen_ai.output.messages": as_text([reply]),
            "gen_ai.usage.input_tokens": len(as_text(sent)) // 4,
            "gen_ai.usage.output_tokens": len(as_text(reply)) // 4,
        }
        self._step(agent, f"chat {DEFAULT_MODEL}", 2, attributes)

    def _step(self, agent: str, name: str, seconds: float, attributes: dict[str, Any]) -> None:
        began, self.now = self.now, self.now + timedelta(seconds=seconds)
        self._add(f"step {len(self.spans)}", agent, name, began, attributes)

    def _add(self, key: str, parent: str, name: str, began: datetime, attributes: dict[str, Any]) -> None:
        self.spans.append(
            {
                "traceId": self.trace_id,
                "spanId": digest(key)[:16],
                "parentSpanId": parent and digest(parent)[:16],
                "name": name,
                "startTimeUnixNano": f"{began.timestamp() * 1000:.0f}000000",
                "endTimeUnixNano": f"{self.now.timestamp() * 1000:.0f}000000",
                "attributes": _attributes(attributes),
            }
        )


def _message(role: str, **part: Any) -> dict[str, Any]:
    return {"role": role, "parts": [part]}


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    kinds = {int: "intValue", str: "stringValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in values.items()]
