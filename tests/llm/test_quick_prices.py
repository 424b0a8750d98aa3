import pytest

from apps.llm.prices import cost_of
from apps.llm.quick_prices import quick_cost
from apps.llm.usage import Usage

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-4o-mini", "gemini-2.5-pro", "sonar", "no-such-model"])
@pytest.mark.parametrize("fresh", [0, 1234, 199_000, 199_500, 700_000])
def test_the_quick_cost_is_the_librarys_on_both_sides_of_a_price_step(model, fresh):
    usage = Usage(fresh, 500, 300, 200, 77)
    assert quick_cost(model, usage) == cost_of(model, usage)
