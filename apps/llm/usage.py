"""What a model call used."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Usage:
    """Five counts that do not overlap, since each has its own price."""

    fresh_input: int = 0
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    output: int = 0

    @property
    def input(self) -> int:
        return self.fresh_input + self.cache_read + self.cache_write_5m + self.cache_write_1h

    @property
    def total(self) -> int:
        return self.input + self.output

    @classmethod
    def from_api(cls, usage: dict[str, Any]) -> "Usage":
        """Reads the Messages API's `usage`, whose `input_tokens` leaves the cache out."""
        written_1h = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        return cls(
            fresh_input=usage.get("input_tokens") or 0,
            cache_read=usage.get("cache_read_input_tokens") or 0,
            cache_write_5m=max((usage.get("cache_creation_input_tokens") or 0) - written_1h, 0),
            cache_write_1h=written_1h,
            output=usage.get("output_tokens") or 0,
        )
