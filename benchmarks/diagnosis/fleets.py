"""A seeded fleet of 2 to 8 roles: a pipeline to the outcome, with sub-agents, side branches and bystanders."""

from contextlib import ExitStack
from datetime import timedelta
from random import Random
from typing import Any

from apps.core import clock
from apps.engine import controls
from benchmarks.diagnosis.scripted_roles import ScriptedRole
from tests.support.crew import TESTER, Crew, drain
from tests.support.outside import Outside

PAGE = "<h1>Pricing</h1><p>The Pro plan costs 59 a month and includes ten seats.</p>"
_NAMES = "alder birch cedar elm fir hazel ivy juniper larch maple oak pine rowan spruce willow yew"


class Scenario:
    def __init__(self, rng: Random, outside: Outside, travels: ExitStack) -> None:
        self._travels = travels
        self.rng, self.outside, self.crew = rng, outside, Crew(periodic_jobs=False)
        self.keys: dict[str, Any] = {"handoffs": [], "limits": {}}
        self.roles = [self._scripted_role(name) for name in rng.sample(_NAMES.split(), rng.randint(2, 8))]
        length = rng.randint(1, min(4, len(self.roles)))
        self.pipeline, spare = self.roles[:length], self.roles[length:]
        self.depths = {role.name: 0 for role in self.pipeline}
        self.side_branches: list[ScriptedRole] = []
        self.bystanders: list[ScriptedRole] = []
        for producer, consumer in zip(self.pipeline, self.pipeline[1:], strict=False):
            self._connect(producer, consumer)
        for role in spare:
            rng.choice([self._as_sub_agent, self._as_sub_agent, self._as_side_branch, self.bystanders.append])(role)

    @property
    def first(self) -> ScriptedRole:
        return self.pipeline[0]

    @property
    def last(self) -> ScriptedRole:
        return self.pipeline[-1]

    @property
    def on_the_way(self) -> list[ScriptedRole]:
        return [role for role in self.roles if role.name in self.depths]

    def contract_of(self, producer: ScriptedRole) -> dict[str, Any]:
        return next(contract for contract in self.keys["handoffs"] if contract["producer"] == producer.name)

    def apply(self) -> None:
        roles = {role.name: self.outside.role(role.name, role) | role.definition for role in self.roles}
        self.crew.apply(
            roles, outcomes={"report": {"role": self.last.name, "expect": "size(output) > 20"}}, **self.keys
        )

    def run(self) -> None:
        self.apply()
        self.crew.run(self.first.name)

    def run_up_to(self, role: ScriptedRole) -> None:
        """Leaves this role's run in the queue, free to start."""
        self.apply()
        controls.set_role_paused(self.crew.fleet, role.name, True, actor=TESTER)
        self.crew.start(self.first.name)
        drain()
        controls.set_role_paused(self.crew.fleet, role.name, False, actor=TESTER)

    def skip(self, time: timedelta) -> None:
        self._travels.enter_context(clock.travel(time))

    def clear_faults(self) -> None:
        """After a chain has used up the noise, its scripted recoveries would have nothing to recover from."""
        for role in self.roles:
            role.extra_turns, role.interruptions = [], []

    def _scripted_role(self, name: str) -> ScriptedRole:
        pages = [self.outside.serve(f"/{name}/{number}", PAGE) for number in range(self.rng.randint(1, 3))]
        return ScriptedRole(name, {"tools": ["fetch_page"], "memory": {"read": [], "write": []}}, pages)

    def _connect(self, producer: ScriptedRole, consumer: ScriptedRole) -> None:
        producer.contracts = [name := f"from_{producer.name}"]
        contract = {"handoff": name, "producer": producer.name, "consumer": [consumer.name]}
        self.keys["handoffs"].append(contract | {"schema": {"items": ["string"]}})
        if self.rng.random() < 0.6:
            producer.writes = consumer.reads = f"{producer.name}/notes/{{week}}"
            producer.writes_when_empty = self.rng.random() < 0.5
            producer.definition["memory"]["write"].append(producer.name)
            consumer.definition["memory"]["read"].append(producer.name)

    def _as_sub_agent(self, role: ScriptedRole) -> None:
        caller = self.rng.choice([other for other in self.on_the_way if self.depths[other.name] < 3])
        caller.delegates.append(role)
        caller.definition["delegates"] = [other.name for other in caller.delegates]
        self.depths[role.name] = self.depths[caller.name] + 1

    def _as_side_branch(self, role: ScriptedRole) -> None:
        if self.keys["handoffs"]:
            self.rng.choice(self.keys["handoffs"])["consumer"].append(role.name)
        (self.side_branches if self.keys["handoffs"] else self.bystanders).append(role)
