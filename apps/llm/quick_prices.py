"""`cost_of` for a batch of ingested spans.

genai-prices takes longer over a call than storing its span does. So it is asked once for a model's rates, and once more
to check that they hold for calls of that size. `make bench ARGS=pricing` shows what that saves.
"""

import functools
import time
from decimal import Decimal

from apps.llm.prices import list_cost, own_price
from apps.llm.usage import Usage

SIZE_STEP = 16_000  # tokens
_TOKEN_KINDS = ("fresh_input", "cache_read", "cache_write_5m", "cache_write_1h", "output")


class BatchPrices:
    """Make one for each batch, so that a price entered meanwhile applies to the next."""

    def __init__(self) -> None:
        self._own_price = functools.cache(own_price)

    def cost_of(self, model: str, usage: Usage) -> Decimal | None:
        if price := self._own_price(model):
            return price.of(usage)
        half_hour = time.time() // 1800  # some prices change with the date or the time of day
        rates = _flat_rates(model, (usage.input // SIZE_STEP + 1) * SIZE_STEP, half_hour)
        if rates is None or usage.web_searches:
            return list_cost(model, usage)
        fresh, read, write_5m, write_1h, output = rates
        cache = usage.cache_read * read + usage.cache_write_5m * write_5m + usage.cache_write_1h * write_1h
        return usage.fresh_input * fresh + cache + usage.output * output


@functools.lru_cache(maxsize=1024)
def _flat_rates(model: str, up_to: int, _half_hour: float) -> list[Decimal] | None:
    """The price of one token of each kind, if a call with `up_to` input tokens still pays just that."""
    rates = [list_cost(model, Usage(**{kind: 1})) or Decimal(0) for kind in _TOKEN_KINDS]
    share = up_to // 4
    return rates if list_cost(model, Usage(share, share, share, share, share)) == share * sum(rates) else None
