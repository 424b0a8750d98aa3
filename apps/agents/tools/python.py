"""Tools that an extension wrote in Python."""

import copy
from collections.abc import Iterator

from pydantic_core import to_jsonable_python

from apps.agents import extensions
from apps.agents.tools.base import Call, Offer, Outside, Tool, ToolError, fleet_tools
from apps.runs.lease import Lease


class ExtensionTool(Tool):
    kind = "python"

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        for name, spec in fleet_tools(lease.run).items():
            if not spec.python:
                continue
            found = extensions.find_tool(spec.python)
            idempotent = bool(found and found.idempotent) if spec.idempotent is None else spec.idempotent
            yield Offer(
                cls.kind,
                name,
                spec.description or (found.description if found else ""),
                found.arguments.json_schema() if found else {"type": "object"},
                {"function": spec.python, "idempotent": idempotent},
            )

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    def begin(self, call: Call) -> Outside:
        name = self.offer.config["function"]
        found = extensions.find_tool(name)
        if found is None:
            raise ToolError(f"No installed extension offers the tool {name!r}.")
        return Outside(lambda: to_jsonable_python(found.arguments.validate_python(copy.deepcopy(call.input))))
