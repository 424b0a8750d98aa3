"""The prices that providers publish, from genai-prices.

The library takes longer over a call than storing its span does. So it is asked once for a model's rates, and once more
to check that they hold for calls of that size. `make bench ARGS=pricing` shows what that saves.
"""

import functools
import itertools
import re
import time
from decimal import Decimal
from typing import TYPE_CHECKING

from apps.llm.catalog import undated
from apps.llm.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

WEB_SEARCHES_PRICE = Decimal(10)  # Anthropic's, for a thousand
SIZE_STEP = 16_000  # tokens

_TOKEN_KINDS = ("fresh_input", "cache_read", "cache_write_5m", "cache_write_1h", "output")
_AROUND_NAME = re.compile(r"^[a-z-]+:(?=claude-|gpt-|gemini-)|\[1[mM]\]$")  # elsewhere a colon comes before a tag


def is_listed(model: str) -> bool:
    return _listing(model) is not None


def list_cost(model: str, usage: Usage) -> Decimal | None:
    half_hour = time.time() // 1800  # some prices change with the date or the time of day
    rates = _flat_rates(model, (usage.input // SIZE_STEP + 1) * SIZE_STEP, half_hour)
    if rates is None or usage.web_searches:
        return ask_library(model, usage)
    fresh, read, write_5m, write_1h, output = rates
    cache = usage.cache_read * read + usage.cache_write_5m * write_5m + usage.cache_write_1h * write_1h
    return usage.fresh_input * fresh + cache + usage.output * output


def ask_library(model: str, usage: Usage) -> Decimal | None:
    listing = _listing(model)
    if listing is None:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write_5m + usage.cache_write_1h,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        web_searches=usage.web_searches,
    )
    provider, info = listing
    found = info.calc_price(counts, provider)
    if found.model_price.web_searches_kcount is None:  # the library would count them as free
        return found.total_price + usage.web_searches * WEB_SEARCHES_PRICE / 1000
    return found.total_price


def alias(model: str) -> str:
    """`anthropic/claude-haiku-4.5[1m]` and `claude-haiku-4-5-20251001` are both `claude-haiku-4-5`."""
    name = undated(_AROUND_NAME.sub("", model.rpartition("/")[2]))
    return re.sub(r"(?<=\d)\.(?=\d)", "-", name) if name.startswith("claude-") else name


@functools.lru_cache(maxsize=1024)
def _flat_rates(model: str, up_to: int, _half_hour: float) -> list[Decimal] | None:
    """The price of one token of each kind, if a call with `up_to` input tokens still pays just that."""
    rates = [ask_library(model, Usage(**{kind: 1})) or Decimal(0) for kind in _TOKEN_KINDS]
    share = up_to // 4
    return rates if ask_library(model, Usage(share, share, share, share, share)) == share * sum(rates) else None


@functools.lru_cache(maxsize=1024)
def _listing(model: str) -> "tuple[Provider, ModelInfo] | None":
    import genai_prices

    providers = (None, "aws")  # Bedrock's ids do not say whose they are
    for name, provider in itertools.product((model, alias(model)), providers):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider)
        except LookupError:
            continue
        return found.provider, found.model
    return None
