"""What a model call cost, by the installation's own prices or else by the providers'."""

import functools
from decimal import Decimal

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from apps.core import rows
from apps.llm.list_prices import WEB_SEARCHES_PRICE, alias, is_listed, list_cost
from apps.llm.usage import Usage

# Anthropic's usual rates, for what a price leaves out.
CACHE_READ_RATIO = Decimal("0.1")
CACHE_WRITE_5M_RATIO = Decimal("1.25")
CACHE_WRITE_1H_RATIO = Decimal(2)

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


_COLUMNS = ", ".join(Price.model_fields)
_ENTERED = f"SELECT {_COLUMNS} FROM llm_modelprice WHERE model IN (%s, %s) ORDER BY model = %s DESC"  # exact first


class BatchPrices:
    """For many calls at once. Make one for each batch, so that a price entered meanwhile applies to the next."""

    def __init__(self) -> None:
        self._own_price = functools.cache(own_price)

    def cost_of(self, model: str, usage: Usage) -> Decimal | None:
        price = self._own_price(model)
        return price.of(usage) if price else list_cost(model, usage)


def cost_of(model: str, usage: Usage) -> Decimal | None:
    """Dollars, or None when the model has no known price."""
    return BatchPrices().cost_of(model, usage)


def has_price(model: str) -> bool:
    # The database comes last, so that most models need no query.
    return bool(configured_price(model) or is_listed(model) or _entered_price(model))


def own_price(model: str) -> Price | None:
    """A price for an alias also holds for the dated id, under which the API answers."""
    return configured_price(model) or _entered_price(model)


def configured_price(model: str) -> Price | None:
    configured = _configured_prices()
    return configured.get(model) or configured.get(alias(model))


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
    row = rows.first(_ENTERED, model, alias(model), model)
    return Price(**dict(zip(Price.model_fields, row, strict=True))) if row else None


@functools.cache
def _parse_prices(text: str) -> dict[str, Price]:
    try:
        return TypeAdapter(dict[str, Price]).validate_json(text or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ImproperlyConfigured(f"FLEETDASH_PRICES is not valid: {place} {first['msg']}.") from error
