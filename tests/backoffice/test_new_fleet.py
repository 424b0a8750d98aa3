import pytest
from django.core.exceptions import ValidationError

from apps.backoffice import starters
from apps.backoffice.editors.fields import Addresses
from apps.fleets.models import Fleet
from tests.support.forms import Form

WATCHLIST = "/new-fleet/competitor-watchlist/"


@pytest.mark.parametrize(
    ("pasted", "hosts_and_paths"),
    [
        ("a.example\r\n\r\n b.example/x \r\n", ["a.example", "b.example/x"]),
        ("a.example, b.example,c.example;https://d.example,", ["a.example", "b.example", "c.example", "d.example"]),
        ("https://a.example/\nA.example\na.example/p\na.example/p/", ["a.example/", "a.example/p"]),
        ('\ufeff- a.example\n2. "b.example"\t<c.example>', ["a.example", "b.example", "c.example"]),
        ("a.example/?tags=x,y&at=1.5,2.5", ["a.example/?tags=x,y&at=1.5,2.5"]),
        ("Rivals:\nAcme Inc.: https://a.example/p\nBeta:https://b.example", ["a.example/p", "b.example"]),
        ("Name\tPage\nAcme\ta.example\t49.90\nB.example\thttps://b.example/p", ["a.example", "b.example/p"]),
        ("| Name | Page |\n|---|---|\n| Acme | https://a.example |\nB,https://b.example", ["a.example", "b.example"]),
        ("- [Acme.io](https://a.example/p_(x)), <https://b.example|Beta Ltd>", ["a.example/p_(x)", "b.example"]),
        ("Acme (https://a.example/p_(x)), [b.example/p]", ["a.example/p_(x)", "b.example/p"]),
        ("See https://a.example/pricing. Or (b.example/p).", ["a.example/pricing", "b.example/p"]),
        ("a.example/2020/https://b.example/?q[]=1", ["a.example/2020/https://b.example/?q[]=1"]),
        ("acme.co, https://acme.com, https://blog.acme.co", ["acme.co", "acme.com", "blog.acme.co"]),
        ("münchen.example/preise", ["münchen.example/preise"]),
    ],
)
def test_addresses_may_be_pasted_in_any_form(pasted, hosts_and_paths):
    assert Addresses().clean(pasted) == [f"https://{address}" for address in hosts_and_paths]


@pytest.mark.parametrize("pasted", ["Acme", "Acme: soon", "ftp://a.example", "me@a.example", "https://"])
def test_what_is_no_address_is_named(pasted):
    with pytest.raises(ValidationError, match="is not a web address"):
        Addresses().clean(f"a.example\n{pasted}")


def test_a_saved_address_that_ends_in_a_full_stop_keeps_it():
    saved = ["https://a.example/wiki/Acme_Inc.", "http://intranet/prices"]
    assert Addresses().clean(Addresses().prepare_value(saved)) == saved


def test_the_watchlist_tests_its_pages_then_is_created_as_asked(administrator, outside):
    good = outside.serve("/pricing", "<title>Prices</title><p>Ten euros a month</p>")
    sites = f"{good},\n\n{outside.serve('/down', status=503)}\n{good}"
    answers = {"name": "Our Rivals", "day": "SUN", "at": "23:45", "timezone": "Asia/Tokyo", "trial": "", "sites": sites}
    tested = Form(administrator, WATCHLIST).send(answers, channel="https://team.slack.com/archives/C0123456")
    assert "1 of 2 pages can be read" in tested.text
    assert "HTTP 503" in tested.text
    assert not Fleet.objects.exists()

    tested.send(trial="")
    fleet = Fleet.objects.get(slug="our-rivals", owner=administrator.user)
    scan, writer, responder = fleet.spec.roles.values()
    assert (scan.as_written()["sources"], scan.triggers[0].cron) == ([good, f"{outside.url}/down"], "45 23 * * SUN")
    assert (fleet.spec.timezone, fleet.spec.outcomes["briefing"].due) == ("Asia/Tokyo", "15 0 * * MON")
    assert writer.deliver[0].slack == responder.triggers[0].slack == "C0123456"
    assert fleet.runs.get().is_trial


def test_too_many_pages_are_refused_before_any_is_read(administrator, outside):
    sites = " ".join(f"{outside.url}/{number}" for number in range(starters.MAX_SITES + 1))
    refused = Form(administrator, WATCHLIST).send(sites=sites, channel="#general")
    assert set(refused.errors) == {"sites", "channel"}
    assert not outside.visits


@pytest.mark.parametrize("template", ["support", "research", "leads"])
def test_another_template_needs_only_a_free_name(owner, fleet, template):
    form = Form(owner, f"/new-fleet/{template}/")
    assert "already" in form.send(name="Crew").errors["name"]
    assert "second is set up" in owner.post(form.url, form.values | {"name": "Second"}, follow=True).text
    assert Fleet.objects.get(slug="second").spec.roles == starters.example(template).roles
