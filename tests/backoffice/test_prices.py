from decimal import Decimal

import pytest
from selectolax.lexbor import LexborHTMLParser

from apps.accounts.models import AuditEntry
from apps.llm.models import ModelPrice
from tests.support.forms import Form

MODEL = "house/model&co"
ADD = "/admin/llm/modelprice/add/"
ENTER = f"{ADD}?model=house%2Fmodel%26co"


@pytest.fixture
def stopped(crew, outside, owner):
    roles = {"a": outside.role("a", model=MODEL)}
    crew.apply(roles, owner=owner.user.email, budgets=[{"usd": 50, "per": "month"}])
    return crew.run("a")


def pages_that_miss_it(run):
    return [f"/runs/{run.pk}/why/", "/fleets/crew/spend/", f"/admin/fleets/role/{run.role_id}/change/"]


def links(client, url):
    return [link.attributes["href"] for link in LexborHTMLParser(client.get(url).text).css("main a[href]")]


def test_an_administrator_is_led_to_the_price_and_anyone_else_is_told_whom_to_ask(stopped, administrator, owner):
    assert stopped.error.endswith("An administrator can enter a price in Admin, under Prices.")
    assert ENTER in links(administrator, "/admin/llm/modelprice/")
    for url in pages_that_miss_it(stopped):
        assert ENTER in links(administrator, url), url
        assert ENTER not in links(owner, url), url
        assert administrator.user.email in owner.get(url).text, url


def test_an_entered_price_lets_the_next_run_through(stopped, administrator, crew):
    form = Form(administrator, ENTER)
    assert form["model"] == MODEL
    assert "$2 in, $10.5 out" in form.send(input="2", output="10.50").text

    run = crew.run("a")
    assert (run.status, run.cost) == ("succeeded", Decimal("0.000305"))
    entry = AuditEntry.objects.get(action="price.create")
    assert (entry.user, entry.subject, entry.after["output"]) == (administrator.user, MODEL, "10.50")
    assert [url for url in pages_that_miss_it(stopped) if ENTER in links(administrator, url)] == []
    assert "has a price now" in administrator.get(f"/runs/{stopped.pk}/why/").text


def test_a_change_and_a_deletion_are_audited(administrator):
    url = f"/admin/llm/modelprice/{ModelPrice.objects.create(model=MODEL, input=100, output=10).pk}"
    Form(administrator, f"{url}/change/").send(output="12")
    administrator.post(f"{url}/delete/", {"post": "yes"})
    edit, deletion = AuditEntry.objects.filter(action__startswith="price.").order_by("pk")
    assert (edit.before, edit.after) == ({"output": "10"}, {"output": "12"})
    assert (deletion.action, deletion.subject) == ("price.delete", MODEL)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("input", "-1", "greater than or equal to 0"),
        ("input", "$3", "Enter a number"),
        ("input", "NaN", "Enter a number"),
        ("input", "1e9", "digits"),
        ("output", "", "required"),
        ("model", "Claude Sonnet", "no spaces"),
        ("model", "taken", "already exists"),
        ("model", "configured", "FLEETDASH_PRICES"),
    ],
)
def test_a_bad_price_is_refused_at_its_field(administrator, settings, field, value, words):
    settings.FLEETDASH_PRICES = '{"configured": {"input": 1, "output": 5}}'
    ModelPrice.objects.create(model="taken", input=1, output=5)
    errors = Form(administrator, ADD).send({"model": MODEL, "input": "1", "output": "5", field: value}).errors
    assert list(errors) == [field]
    assert words in errors[field]
