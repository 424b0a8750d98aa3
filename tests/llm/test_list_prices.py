import pytest

from apps.llm.list_prices import ask_library
from apps.llm.models import ModelPrice
from apps.llm.prices import BatchPrices, cost_of
from apps.llm.usage import Usage

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-4o-mini", "gemini-2.5-pro", "sonar", "no-such-model"])
@pytest.mark.parametrize("fresh", [0, 1234, 199_000, 199_500, 700_000])
def test_the_quick_cost_is_the_librarys_on_both_sides_of_a_price_step(model, fresh):
    usage = Usage(fresh, 500, 300, 200, 77)
    assert BatchPrices().cost_of(model, usage) == cost_of(model, usage) == ask_library(model, usage)


def test_a_batch_looks_a_price_up_once_and_the_next_batch_sees_a_new_one(django_assert_num_queries):
    batch, usage = BatchPrices(), Usage(1_000_000)
    with django_assert_num_queries(1):
        assert [batch.cost_of("house-model", usage) for _ in range(3)] == [None] * 3
    ModelPrice.objects.create(model="house-model", input=3, output=15)
    assert BatchPrices().cost_of("house-model", usage) == 3
