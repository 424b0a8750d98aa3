"""What a model call used."""

from dataclasses import dataclass
from typing import Any

MAX_COUNT = 10**9  # a larger count is a mistake, and is lowered to this


@dataclass(frozen=True, slots=True)
class Usage:
    """Five counts of tokens that do not overlap, and one of searches: each has its own price."""

    fresh_input: int = 0
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    output: int = 0
    web_searches: int = 0

    @property
    def input(self) -> int:
        return self.fresh_input + self.cache_read + self.cache_write_5m + self.cache_write_1h

    @property
    def total(self) -> int:
        return self.input + self.output

    @classmethod
    def from_api(cls, usage: Any) -> "Usage":
        """Reads the Messages API's `usage`, whose `input_tokens` leaves the cache out."""
        written_1h = _count(usage, "cache_creation", "ephemeral_1h_input_tokens")
        return cls(
            fresh_input=_count(usage, "input_tokens"),
            cache_read=_count(usage, "cache_read_input_tokens"),
            cache_write_5m=max(_count(usage, "cache_creation_input_tokens") - written_1h, 0),
            cache_write_1h=written_1h,
            output=_count(usage, "output_tokens"),
            web_searches=_count(usage, "server_tool_use", "web_search_requests"),
        )


def _count(value: Any, *path: str) -> int:
    """A count that the ledger can hold, whatever a gateway sent."""
    try:
        for name in path:
            value = value[name]
        return min(max(int(value), 0), MAX_COUNT)
    except (LookupError, TypeError, ValueError, OverflowError):
        return 0
