"""What a model call cost, from genai-prices and the installation's own prices."""

import functools
from decimal import Decimal
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from apps.llm.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


class Price(BaseModel):
    """Dollars for a million tokens. Cache prices that are left out follow Anthropic's usual ratios."""

    model_config = ConfigDict(extra="forbid")

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)
    cache_read: Decimal | None = Field(None, ge=0)
    cache_write_5m: Decimal | None = Field(None, ge=0)
    cache_write_1h: Decimal | None = Field(None, ge=0)

    def of(self, usage: Usage) -> Decimal:
        def or_ratio(price: Decimal | None, ratio: str) -> Decimal:
            return self.input * Decimal(ratio) if price is None else price

        return (
            usage.fresh_input * self.input
            + usage.cache_read * or_ratio(self.cache_read, "0.1")
            + usage.cache_write_5m * or_ratio(self.cache_write_5m, "1.25")
            + usage.cache_write_1h * or_ratio(self.cache_write_1h, "2")
            + usage.output * self.output
        ) / 1_000_000


def cost_of(model: str, usage: Usage) -> Decimal | None:
    """Dollars, or None when the model has no known price."""
    if price := own_prices().get(model):
        return price.of(usage)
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
    )
    provider, info = listing
    return info.calc_price(counts, provider).total_price


def has_price(model: str) -> bool:
    return model in own_prices() or _listing(model) is not None


def own_prices() -> dict[str, Price]:
    return _parse_prices(settings.FLEETDASH_PRICES)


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

    for provider in (None, "aws"):  # Bedrock's ids do not say whose they are
        try:
            found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
        except LookupError:
            continue
        return found.provider, found.model
    return None
