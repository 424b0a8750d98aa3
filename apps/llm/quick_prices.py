"""`cost_of` for every turn and ingested span. The price library takes longer over a call than storing it does."""

import functools
import time
from dataclasses import fields
from decimal import Decimal

from apps.llm.prices import list_cost, own_price
from apps.llm.usage import Usage

SIZE_STEP = 16_000  # tokens


def quick_cost(model: str, usage: Usage) -> Decimal | None:
    if price := own_price(model):
        return price.of(usage)
    half_hour = time.time() // 1800  # some prices change with the date or the time of day
    rates = _flat_rates(model, (usage.input // SIZE_STEP + 1) * SIZE_STEP, half_hour)
    if rates is None or usage.web_searches:
        return list_cost(model, usage)
    fresh, read, write_5m, write_1h, output = rates
    cache = usage.cache_read * read + usage.cache_write_5m * write_5m + usage.cache_write_1h * write_1h
    return usage.fresh_input * fresh + cache + usage.output * output


@functools.lru_cache(maxsize=1024)
def _flat_rates(model: str, up_to: int, *valid_for: object) -> list[Decimal] | None:
    """The price of one token of each kind, if a call with `up_to` input tokens still pays just that."""
    rates = [list_cost(model, Usage(**{kind.name: 1})) or Decimal(0) for kind in fields(Usage)[:5]]
    share = up_to // 4
    return rates if list_cost(model, Usage(share, share, share, share, share)) == share * sum(rates) else None
