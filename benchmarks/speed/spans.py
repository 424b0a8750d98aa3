"""Seeded OTLP batches, shaped like an agent's traces."""

import random
import time
from collections.abc import Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

_dice = random.Random(1)
WORDS = ["".join(_dice.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(5000)]


def trace(dice: random.Random, size: int = 10, *, words: int = 256, at_ns: int | None = None) -> Iterator[Span]:
    """A root with model and tool calls in turn. Every second span has text: 2 KB by default."""
    trace_id, root_id, at = dice.randbytes(16), dice.randbytes(8), at_ns or time.time_ns()
    for number in range(size):
        attributes: dict[str, str | int]
        if number == 0:
            name, attributes = (
                "invoke_agent helper",
                {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"},
            )
        elif number % 2:
            name = "chat claude-sonnet-5-5"
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "claude-sonnet-5-5",
                "gen_ai.usage.input_tokens": dice.randrange(500, 5000),
                "gen_ai.usage.output_tokens": dice.randrange(20, 500),
                "gen_ai.output.messages": " ".join(dice.choices(WORDS, k=words)),
            }
        else:
            name, attributes = (
                "execute_tool search",
                {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"},
            )
        span = Span(
            trace_id=trace_id,
            span_id=dice.randbytes(8) if number else root_id,
            parent_span_id=root_id if number else b"",
            name=name,
            start_time_unix_nano=at + number * 10**6,
            end_time_unix_nano=at + (number + 1 if number else size) * 10**6,
        )
        for key, value in attributes.items():
            span.attributes.add(key=key, value={"int_value" if isinstance(value, int) else "string_value": value})
        yield span


def batches(spans: list[Span], size: int = 512) -> list[bytes]:
    return [
        ExportTraceServiceRequest(
            resource_spans=[{"scope_spans": [{"spans": spans[at : at + size]}]}]
        ).SerializeToString()
        for at in range(0, len(spans), size)
    ]
