"""Runs a scenario through the real engine, and checks that it happened as written."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from apps.fleets.models import Fleet
from apps.knowledge.documents import add_documents
from apps.runs.models import ToolCall
from benchmarks.diagnosis.scenarios.script import SITE, Call, Chain, Json, Reply, Run, Scenario, calls_in
from tests.support.crew import TESTER, Crew
from tests.support.outside import Answer, ModelRequest, Outside, Raw, Visit, api_error, calls, says, tool


class NotAsWritten(Exception):
    pass


def run_scenario(scenario: Scenario, slug: str, outside: Outside) -> Fleet:
    crew = Crew(slug, periodic_jobs=False)
    file = _with_address(scenario.fleet, outside)
    for name, role in file["roles"].items():
        role["prompt"] = f"You play {name}. {role['prompt']}"
    fleet = crew.apply(**file)
    if scenario.documents:
        files = [(name, text.encode()) for name, text in scenario.documents.items()]
        add_documents(fleet, "help", files, actor=TESTER)
    for number, chain in enumerate(scenario.chains, 1):
        if problems := ChainRunner(chain, crew, outside).run():
            raise NotAsWritten(f"in chain {number}, {'; '.join(problems)}")
    return crew.fleet


class ChainRunner:
    def __init__(self, chain: Chain, crew: Crew, outside: Outside) -> None:
        self.chain, self.crew, self.outside = chain, crew, outside
        self.runs = list(_with_sub_agents(chain.runs))
        self.replies_given = [0] * len(self.runs)
        self.problems: list[str] = []

    def run(self) -> list[str]:
        """Gives what differed from the script."""
        self.outside.reset()
        for run in self.runs:
            self.outside.scripts[run.role] = partial(self._reply, run.role)
        self._serve()
        earlier = list(self.crew.fleet.runs.values_list("id", flat=True))
        self.crew.run(self.runs[0].role, self.chain.input)
        self._check_runs(earlier)
        for run, given in zip(self.runs, self.replies_given, strict=True):
            if given != len(run.replies):
                self.problems.append(f"{run.role} gave {given} of {len(run.replies)} replies")
        return self.problems + self.outside.broken_rules

    def _serve(self) -> None:
        waiting: dict[str, list[Call]] = defaultdict(list)
        for call in (call for run in self.runs for call in run.calls if call.served):
            path = call.input.get("url", f"/api/{call.name}").removeprefix(SITE)
            waiting[path].append(call)
        for path, its_calls in waiting.items():
            self.outside.serve(path, partial(self._answer_as_service, its_calls))

    def _answer_as_service(self, waiting: list[Call], visit: Visit) -> Raw:
        """Calls of one reply arrive in any order, so each is known by its input."""
        sent = visit.json if visit.body else {name: values[0] for name, values in visit.query.items()}
        for call in waiting:
            if call.served and ("url" in call.input or _as_text(call.input) == _as_text(sent)):
                waiting.remove(call)
                return replace(call.served, body=_with_address(call.served.body, self.outside))
        self.problems.append(f"a service got an unscripted request {sent}")
        return Raw("Unscripted.", 500)

    def _reply(self, role: str, request: ModelRequest) -> Answer | Raw:
        for index, run in enumerate(self.runs):
            given = self.replies_given[index]
            is_its_turn = run.role == role and _with_address(run.task, self.outside) in request.text
            if is_its_turn and given < len(run.replies):
                if given and not isinstance(run.replies[given - 1], Raw):
                    self._check_results(run.replies[given - 1], request)
                self.replies_given[index] += 1
                return self._as_answer(run.replies[given])
        self.problems.append(f"{role} was asked for an unscripted reply")
        return api_error(400, "invalid_request_error")

    def _as_answer(self, reply: Reply) -> Answer | Raw:
        if isinstance(reply, Answer | Raw):
            return reply
        if isinstance(reply, str):
            return says(_with_address(reply, self.outside))
        parts = reply if isinstance(reply, list) else [reply]
        texts = [{"type": "text", "text": part} for part in parts if isinstance(part, str)]
        uses = [tool(call.name, **call.input) for call in calls_in(reply)]
        return calls(*_with_address(texts + uses, self.outside))

    def _check_results(self, reply: Reply, request: ModelRequest) -> None:
        for call, result in zip(calls_in(reply), request.results, strict=False):
            if call.shows not in str(result["content"]):
                self.problems.append(f"{call.name} did not show {call.shows!r}: {str(result['content'])[:200]}")

    def _check_runs(self, earlier: list[Any]) -> None:
        written = [(run.role, run.status, [(call.name, call.fails) for call in run.calls]) for run in self.runs]
        for run in self.crew.fleet.runs.exclude(id__in=earlier):
            made = [(call.name, call.state != ToolCall.State.OK) for call in run.calls.order_by("turn", "position")]
            happened = (run.role.name, run.status, made)
            if happened in written:
                written.remove(happened)
            else:
                self.problems.append(f"unexpected run {happened} {run.error}")
        self.problems += [f"missing run {run}" for run in written]


def _with_sub_agents(runs: list[Run]) -> Iterator[Run]:
    for run in runs:
        yield run
        yield from _with_sub_agents([call.sub_agent for call in run.calls if call.sub_agent])


def _with_address(value: Any, outside: Outside) -> Any:
    return json.loads(json.dumps(value).replace(SITE, outside.url))


def _as_text(input: Json) -> dict[str, str]:
    return {name: str(value) for name, value in input.items()}
