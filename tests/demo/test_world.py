import json

import pytest

from apps.core import clock
from apps.demo.world import billing
from apps.demo.world.competitors import QUIET_WEEK, SITES
from apps.demo.world.state import WEEK
from apps.web import http
from apps.web.content import PageUnreadable
from tests.support.reading import fetch_page
from tests.support.website import Website

LIVELY = {"bolt.example", "cirrus.example", "dynamo.example"}


def texts(week=0):
    with clock.travel(week * WEEK):
        return {host: fetch_page(f"https://{host}{site.path}").text for host, site in SITES.items()}


def changed(before, after):
    return {host for host in before if before[host] != after[host]}


def refund(key, amount=900):
    headers = {"Authorization": f"Bearer {billing.TOKEN}", "Idempotency-Key": key}
    order = {"order": "A-1042", "amount": amount}
    return http.request("POST", "https://billing.example/refunds", headers=headers, json=order)


def test_every_site_changes_over_the_weeks_but_only_the_lively_ones_in_the_quiet_week(world):
    weeks = [texts(week) for week in range(7)]
    changes = [changed(weeks[week - 1], weeks[week]) for week in range(1, 7)]
    assert set().union(*changes) == set(SITES)
    assert all(week >= LIVELY for week in changes)
    assert changes[QUIET_WEEK - 1] == LIVELY


def test_another_visit_in_the_same_week_always_finds_news(world):
    visits = [texts() for _ in range(4)]
    assert [changed(visits[at - 1], visits[at]) for at in range(1, 4)] == [LIVELY] * 3


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://bolt.example/pricing", "consent wall"),
        ("https://cirrus.example/changelog", "HTTP 503"),
        ("https://dynamo.example/blog", "HTTP 403"),
    ],
)
def test_an_outage_is_on_the_wire(world, url, reason):
    with world.change() as now:
        now.outage = True
    with pytest.raises(PageUnreadable, match=reason):
        fetch_page(url)


def test_the_made_up_names_open_no_other_private_address(world):
    with Website() as site, pytest.raises(http.HttpFailure, match="private address"):
        http.request("GET", site.serve("/", "mine"))


def test_billing_pays_once_for_each_key(world):
    references = [json.loads(refund(key).text)["reference"] for key in ("one", "one", "two")]
    assert references[0] == references[1] != references[2]
    assert len(world.read().payments) == 2


def test_billing_pays_nothing_without_a_key_or_a_token_or_above_the_order(world):
    assert refund("").status == 400
    assert refund("one", amount=901).status == 422
    assert http.request("POST", "https://billing.example/refunds", json={}).status == 401
    assert world.read().payments == {}
