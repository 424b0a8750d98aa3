"""A program that runs elsewhere, and sends its spans through the real ingest."""

import json
import secrets
from datetime import timedelta
from itertools import count

from apps.alerts import monitoring
from apps.core import clock
from apps.followup import ended_runs
from apps.observed import backlog
from apps.traces.otlp import receive

OBSERVED = {"observed": True}


def work_off():
    """What a worker and the scheduler do in the seconds after a batch."""
    backlog.work_off()
    with clock.travel(clock.now() + timedelta(seconds=1)):
        backlog.work_off()
        ended_runs.catch_up(older_than=timedelta())
        monitoring.update_due_fleets()


def send(fleet, spans, *, then=work_off):
    export = {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
    answer = receive.ingest(fleet.pk, json.dumps(export).encode(), receive.JSON)
    assert (answer.status, answer.body) == (200, b"{}")
    if then:
        then()


class Program:
    """One trace. Its clock moves on by a millisecond with each start and end; spans are listed as they end."""

    def __init__(self, *, ago=60, trace_id=None):
        self.trace_id, self.spans = trace_id or secrets.token_hex(16), []
        began = int((clock.now().timestamp() - ago) * 1000)
        self._milliseconds, self._numbers, self._open = count(began, 20), count(1), []

    def span(self, name, attributes=None, *, error=None, links=()):
        return _Span(self, name, attributes or {}, error, links)

    def agent(self, name, input=None, answer=None, **more):
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(f"invoke_agent {name}", attributes | {"input.value": input, "output.value": answer}, **more)

    def model(self, asked=None, says=None, *, tokens=100, error=None, **attributes):
        def messages(role, text):
            return None if text is None else [{"role": role, "parts": [{"type": "text", "content": text}]}]

        attributes |= {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "claude-sonnet-5-5",
            "gen_ai.usage.input_tokens": None if error else tokens,
            "gen_ai.usage.output_tokens": None if error else 10,
            "gen_ai.input.messages": messages("user", asked),
            "gen_ai.output.messages": messages("assistant", says),
        }
        return self.span("chat", attributes, error=error).close()

    def tool(self, name, arguments=None, result=None, *, error=None):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        attributes |= {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
        return self.span(f"execute_tool {name}", attributes, error=error)

    def answers(self, name, input, answer, **more):
        """An agent with one model call."""
        with self.agent(name, input, answer, **more) as span:
            self.model(input, answer)
        return span

    def named(self, *names):
        return [span for span in self.spans if span["name"].rpartition(" ")[2] in names]

    def without(self, *names):
        return [span for span in self.spans if span not in self.named(*names)]


class _Span:
    def __init__(self, program, name, attributes, error, links):
        self.program, self.id = program, f"{next(program._numbers):016x}"
        self.wire = {
            "traceId": program.trace_id,
            "spanId": self.id,
            "parentSpanId": program._open[-1].id if program._open else "",
            "name": name,
            "startTimeUnixNano": f"{next(program._milliseconds)}000000",
            "attributes": [
                {"key": key, "value": _any(value)} for key, value in attributes.items() if value is not None
            ],
            "status": {} if error is None else {"code": 2, "message": error},
            "links": [{"traceId": other.program.trace_id, "spanId": other.id} for other in links],
        }

    def __enter__(self):
        self.program._open.append(self)
        return self

    def __exit__(self, *_):
        self.program._open.pop()
        self.close()

    def close(self):
        self.program.spans.append(self.wire | {"endTimeUnixNano": f"{next(self.program._milliseconds)}000000"})
        return self


def _any(value):
    if isinstance(value, int):
        return {"intValue": value}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


NEWS = [{"title": "Acme raises Pro to 59 EUR"}]


def briefing(*, found=NEWS, search_error=None, **options):
    """researcher → analyst → writer. A search that raises ends the program, and one that finds nothing empties it."""
    program = Program(**options)
    findings = json.dumps([item["title"] for item in found])
    analysis = "Acme raises Pro to 59 EUR, and is moving upmarket." if found else "Nothing to analyse."
    with program.span("weekly", error=search_error):
        with program.agent("researcher", "What is new?", None if search_error else findings, error=search_error):
            program.model("What is new?")
            result = None if search_error else {"results": found}
            program.tool("search", {"query": "acme"}, result, error=search_error).close()
            if not search_error:
                program.model(says=findings)
        if not search_error:
            program.answers("analyst", findings, analysis)
            program.answers("writer", analysis, f"# Briefing\n{analysis}" if found else " ")
    return program
