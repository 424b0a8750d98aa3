"""Tools that an extension wrote in Python."""

import contextvars
import copy
import logging
from collections.abc import Iterator
from concurrent.futures import wait
from typing import Any

from pydantic_core import to_jsonable_python

from apps.agents.tools.base import Blocking, Call, Offer, Tool, ToolError, effects, fleet_tools, label_as_marked
from apps.background import calls
from apps.fleets import extensions
from apps.runs.lease import Lease
from apps.runs.states import Origin

logger = logging.getLogger(__name__)


class ExtensionTool(Tool):
    kind = "python"
    origin = Origin.SERVICE

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        for name, spec in fleet_tools(lease.run).items():
            if not spec.python:
                continue
            found = extensions.find_tool(spec.python)
            config = {"function": spec.python, "timeout": spec.timeout.total_seconds()}
            yield Offer.translated(
                cls.kind,
                name,
                spec.description or (found.description if found else ""),
                found.input_schema if found else {"type": "object"},
                config | effects(spec, read_only=False, idempotent=bool(found and found.idempotent)),
            )

    @property
    def read_only(self) -> bool:
        return self.offer.config.get("read_only", False)

    @property
    def idempotent(self) -> bool:
        return self.offer.config["idempotent"]

    def begin(self, call: Call) -> Blocking:
        name = self.offer.config["function"]
        found = extensions.find_tool(name)
        if found is None:
            raise ToolError(f"No installed extension offers the tool {name!r}.")
        return Blocking(lambda: self._run(found, call))

    def label(self, call: Call) -> None:
        label_as_marked(call, self.offer)

    def _run(self, tool: extensions.PythonTool, call: Call) -> Any:
        name, timeout = self.offer.name, self.offer.config["timeout"]
        context = contextvars.Context()
        context.run(extensions.effect_key.set, call.effect_key)
        running = calls.start(lambda: context.run(tool.call, copy.deepcopy(call.input)))
        if not wait([running], timeout).done:  # a thread cannot be stopped, only left behind
            raise ToolError(f"{name} gave no answer within {timeout:g} s.", brief="timed out")
        try:
            return to_jsonable_python(running.result())
        except extensions.ToolFailure as failure:
            raise ToolError(str(failure)) from failure
        except Exception:
            logger.exception("The tool %s failed", name)  # its author needs the traceback
            raise
