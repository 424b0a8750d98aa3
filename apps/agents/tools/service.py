"""What the tools of HTTP services and MCP servers have in common."""

from dataclasses import dataclass
from typing import Any

from apps.agents.tools.base import Blocking, Call, Result, Tool, label_as_marked
from apps.privacy.secrets import Secrets
from apps.runs.states import Origin


@dataclass(frozen=True)
class Reply:
    value: Any
    note: str = ""


class ServiceTool(Tool):
    origin = Origin.SERVICE

    @property
    def read_only(self) -> bool:
        return self.offer.config.get("read_only", False)  # an older setup does not say

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    def send(self, input: dict[str, Any], secrets: Secrets, effect_key: str) -> Reply:
        """It blocks, and needs neither a run nor the database. Raises `ToolError`."""
        raise NotImplementedError

    def begin(self, call: Call) -> Blocking:
        return Blocking(lambda: self.send(call.input, call.secrets, call.effect_key))

    def label(self, call: Call) -> None:
        label_as_marked(call, self.offer)

    def finish(self, call: Call, returned: Reply) -> Result:
        return Result(returned.value, returned.value, call.record.subject, self.origin, returned.note)
