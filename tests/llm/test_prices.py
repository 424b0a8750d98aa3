from decimal import Decimal

import pytest

from apps.llm.models import ModelPrice
from apps.llm.prices import cost_of, has_price
from apps.llm.usage import Usage

pytestmark = pytest.mark.django_db

MILLION = 1_000_000


def test_no_price_is_guessed_from_a_models_relatives():
    assert (has_price("claude-sonnet-5-9"), cost_of("claude-sonnet-5-9", Usage(100, web_searches=1))) == (False, None)


def test_an_entered_price_holds_at_once_and_exactly():
    price = ModelPrice.objects.create(model="house-model", input="0.1", output="0.7", cache_read=0)
    assert has_price("house-model")
    assert cost_of("house-model", Usage(*[MILLION] * 5)) == Decimal("1.125")
    price.delete()
    assert not has_price("house-model")


def test_the_variable_comes_before_an_entered_price_and_that_before_the_library(settings):
    def cost():
        return cost_of("claude-haiku-4-5-20251001", Usage(MILLION))

    assert cost() == 1
    ModelPrice.objects.create(model="claude-haiku-4-5", input=2, output=0)
    assert cost() == 2
    ModelPrice.objects.create(model="claude-haiku-4-5-20251001", input=3, output=0)
    assert cost() == 3
    settings.FLEETDASH_PRICES = '{"claude-haiku-4-5": {"input": 4, "output": 0}}'
    assert cost() == 4


@pytest.mark.parametrize(
    ("model", "dollars"),
    [("claude-sonnet-5-5", "0.03"), ("anthropic.claude-sonnet-5-5", "0.03"), ("usual", "0.03"), ("dear", "0.06")],
)
def test_web_searches_are_charged(model, dollars):
    ModelPrice.objects.create(model="usual", input=1, output=5)
    ModelPrice.objects.create(model="dear", input=1, output=5, web_searches=20)
    assert cost_of(model, Usage(100, web_searches=3)) - cost_of(model, Usage(100)) == Decimal(dollars)


@pytest.mark.parametrize("model", ["claude-opus-5-5[1m]", "anthropic/claude-opus-5-5", "a/anthropic/claude-opus-5.5"])
def test_a_model_is_priced_however_a_trace_spells_it(model):
    assert cost_of(model, Usage(MILLION)) == 4
    ModelPrice.objects.create(model="claude-opus-5-5", input=3, output=0)
    assert cost_of(model, Usage(MILLION)) == 3


@pytest.mark.parametrize("model", ["/", "[1m]", "house/"])
def test_a_name_with_no_model_in_it_has_no_price(model):
    assert not has_price(model)
