"""What a model call cost, from genai-prices and the installation's own prices."""

import functools
import itertools
import re
from decimal import Decimal
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from apps.core import rows
from apps.llm.catalog import undated
from apps.llm.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# Anthropic's usual rates, for what a price leaves out.
CACHE_READ_RATIO = Decimal("0.1")
CACHE_WRITE_5M_RATIO = Decimal("1.25")
CACHE_WRITE_1H_RATIO = Decimal(2)
WEB_SEARCHES_PRICE = Decimal(10)

WHERE_TO_ENTER = "An administrator can enter a price in Admin, under Prices."


class Price(BaseModel):
    """Dollars for a million tokens, and for a thousand searches."""

    model_config = ConfigDict(extra="forbid")

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)
    cache_read: Decimal | None = Field(None, ge=0)
    cache_write_5m: Decimal | None = Field(None, ge=0)
    cache_write_1h: Decimal | None = Field(None, ge=0)
    web_searches: Decimal | None = Field(None, ge=0)

    def of(self, usage: Usage) -> Decimal:
        def or_ratio(price: Decimal | None, ratio: Decimal) -> Decimal:
            return self.input * ratio if price is None else price

        tokens = (
            usage.fresh_input * self.input
            + usage.cache_read * or_ratio(self.cache_read, CACHE_READ_RATIO)
            + usage.cache_write_5m * or_ratio(self.cache_write_5m, CACHE_WRITE_5M_RATIO)
            + usage.cache_write_1h * or_ratio(self.cache_write_1h, CACHE_WRITE_1H_RATIO)
            + usage.output * self.output
        ) / 1_000_000
        searches_price = WEB_SEARCHES_PRICE if self.web_searches is None else self.web_searches
        return tokens + usage.web_searches * searches_price / 1000


_AROUND_NAME = re.compile(r"^[a-z-]+:(?=claude-|gpt-|gemini-)|\[1[mM]\]$")  # elsewhere a colon comes before a tag
_COLUMNS = ", ".join(Price.model_fields)
_ENTERED = f"SELECT {_COLUMNS} FROM llm_modelprice WHERE model IN (%s, %s) ORDER BY model = %s DESC"  # exact first


def cost_of(model: str, usage: Usage) -> Decimal | None:
    """Dollars, or None when the model has no known price."""
    if price := own_price(model):
        return price.of(usage)
    return list_cost(model, usage)


def list_cost(model: str, usage: Usage) -> Decimal | None:
    """By genai-prices alone."""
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


def has_price(model: str) -> bool:
    # The database comes last, so that most models need no query.
    return bool(configured_price(model) or _listing(model) or _entered_price(model))


def own_price(model: str) -> Price | None:
    """A price for an alias also holds for the dated id, under which the API answers."""
    return configured_price(model) or _entered_price(model)


def configured_price(model: str) -> Price | None:
    configured = _configured_prices()
    return configured.get(model) or configured.get(_alias(model))


def configuration_fault() -> str:
    """What is wrong with FLEETDASH_PRICES, or nothing. No worker starts with a fault, but fleets can be edited."""
    try:
        _configured_prices()
    except ImproperlyConfigured as error:
        return str(error)
    return ""


def _configured_prices() -> dict[str, Price]:
    return _parse_prices(settings.FLEETDASH_PRICES)


def _entered_price(model: str) -> Price | None:
    """Read at each call, so that a new price holds at once in every process."""
    row = rows.first(_ENTERED, model, _alias(model), model)
    return Price(**dict(zip(Price.model_fields, row, strict=True))) if row else None


def _alias(model: str) -> str:
    """`anthropic/claude-haiku-4.5[1m]` and `claude-haiku-4-5-20251001` are both `claude-haiku-4-5`."""
    name = undated(_AROUND_NAME.sub("", model.rpartition("/")[2]))
    return re.sub(r"(?<=\d)\.(?=\d)", "-", name) if name.startswith("claude-") else name


@functools.cache
def _parse_prices(text: str) -> dict[str, Price]:
    try:
        return TypeAdapter(dict[str, Price]).validate_json(text or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ImproperlyConfigured(f"FLEETDASH_PRICES is not valid: {place} {first['msg']}.") from error


@functools.lru_cache(maxsize=1024)
def _listing(model: str) -> "tuple[Provider, ModelInfo] | None":
    import genai_prices

    providers = (None, "aws")  # Bedrock's ids do not say whose they are
    for name, provider in itertools.product((model, _alias(model)), providers):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider)
        except LookupError:
            continue
        return found.provider, found.model
    return None
