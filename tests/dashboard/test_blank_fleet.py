import pytest

from apps.fleets.problems import InvalidDefinition
from tests.support.crew import tick
from tests.support.pages import OWNER, sign_in
from tests.test_who_may_do_what import PAGES


def test_a_fleet_without_roles_has_every_page(crew, client):
    fleet = crew.apply({}, owner=OWNER)
    tick()
    sign_in(client, OWNER)
    addresses = [address for methods, address, *_ in PAGES if "GET" in methods and address.startswith("/fleets/")]
    of_the_fleet = [address for address in addresses if address.count("/") <= 4 and "{" not in address]
    assert len(of_the_fleet) > 10
    others = ["/", "/jump/?q=c&fleet=crew", "/admin/fleets/role/", f"/admin/fleets/fleet/{fleet.pk}/change/"]
    answers = {address: client.get(address, follow=True).status_code for address in [*of_the_fleet, *others]}
    assert answers == dict.fromkeys(answers, 200)


def test_a_fleet_without_roles_can_name_none(crew):
    with pytest.raises(InvalidDefinition, match="'writer' is not a role"):
        crew.apply({}, outcomes={"digest": {"role": "writer"}})
