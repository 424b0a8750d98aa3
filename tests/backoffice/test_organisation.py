import pytest

from apps.budgets.models import SharedBudget
from tests.support.forms import Form

NEW_BUDGET = "/admin/budgets/sharedbudget/add/"


@pytest.mark.parametrize("email", ["owner@example.com", "Owner@Example.com"])
def test_a_second_user_with_one_address_is_refused_at_the_field(administrator, owner, email):
    refusal = Form(administrator, "/admin/accounts/user/add/").send(email=email)
    assert refusal.errors == {"email": "owner@example.com has an account already."}
    assert "one_user_for_each_address" not in refusal.text


@pytest.mark.parametrize(
    ("amounts", "field", "words"),
    [
        ({}, "usd", "Give an amount"),
        ({"usd": -1}, "usd", "cannot be below 0"),
        ({"usd": 0, "tokens": 5}, "tokens", "not both"),
    ],
)
def test_a_shared_budget_needs_one_amount(administrator, amounts, field, words):
    refusal = Form(administrator, NEW_BUDGET).send(amounts)
    assert words in refusal.errors[field]
    assert refusal.text.count("not both") == (words == "not both")


@pytest.mark.parametrize("unit", ["usd", "tokens"])
def test_a_shared_budget_of_0_says_that_it_stops_all_spending(administrator, crew, unit):
    assert "This budget is 0" in administrator.post(NEW_BUDGET, {unit: 0, "per": "day"}, follow=True).text
    assert SharedBudget.objects.filter(**{unit: 0}).exists()
    crew.apply({"clerk": {"prompt": "File."}})
    assert "allows no spending" in crew.run("clerk").error
