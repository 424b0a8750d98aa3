"""`memory_read`, `memory_list` and `memory_write`."""

from collections.abc import Iterator
from typing import Any

from apps.agents.tools.base import Call, Offer, Result, Tool, ToolError, object_schema, text_field, text_input
from apps.core.errors import Forbidden, NotFound, Refused
from apps.memory import access
from apps.runs import placeholders
from apps.runs.lease import Lease
from apps.runs.states import Fault, Origin

_FAULTS: dict[type[Refused], Fault] = {NotFound: Fault.MEMORY_MISS, Forbidden: Fault.MEMORY_DENIED}
_KEY = text_field("A path that begins with a namespace, such as namespace/topic/name.")


class MemoryTool(Tool):
    kind = "memory"
    origin = Origin.MEMORY
    stays_inside = True

    @classmethod
    def offers(cls, lease: Lease) -> Iterator[Offer]:
        readable = ", ".join(access.readable(lease.run))
        if not readable:
            return
        writable = ", ".join(lease.run.role_version.spec.memory.write)
        yield Offer(
            cls.kind,
            "memory_read",
            f"Reads one entry of the fleet's shared memory. Your namespaces: {readable}.",
            object_schema({"key": _KEY}),
        )
        yield Offer(
            cls.kind,
            "memory_list",
            f"Lists the keys in shared memory that begin with a prefix. Your namespaces: {readable}.",
            object_schema({}, {"prefix": text_field("Leave it out to list every key that you may read.")}),
        )
        yield Offer(
            cls.kind,
            "memory_write",
            f"Stores a value in shared memory, under one of: {writable}. Others see it once your run has succeeded."
            if writable
            else "Stores a value in shared memory. You have no namespace to write to, so any call is denied.",
            object_schema({"key": _KEY, "value": {"description": "Any JSON value."}}),
        )

    @property
    def read_only(self) -> bool:
        return self.offer.name != "memory_write"

    def subject(self, call: Call) -> str:
        return placeholders.expand(text_input(call, "key") or text_input(call, "prefix"), call.run)

    def begin(self, call: Call) -> Result:
        try:
            return self.result(call, self._perform(call))
        except Refused as error:
            raise ToolError(str(error), _FAULTS.get(type(error), Fault.TOOL_FAILED)) from error

    def _perform(self, call: Call) -> Any:
        run, key, span_id = call.run, self.subject(call), call.record.span_id
        if self.offer.name == "memory_read":
            version = access.read(run, key, below_span=span_id)
            call.bring(version.label_sources, access.marks_on(run, [key], span_id=span_id))
            return version.value
        if self.offer.name == "memory_list":
            keys, more, sources = access.list_keys(run, key, below_span=span_id)
            call.bring(sources, access.marks_on(run, keys, span_id=span_id))
            if more:
                return {"keys": keys, "note": "These are the newest. Narrow the prefix for more."}
            return {"keys": keys}
        access.write(run, key, call.input["value"], below_span=span_id)
        return f"Stored under {key}"
