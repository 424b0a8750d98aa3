import pytest

from apps.fleets.models import Fleet


@pytest.fixture
def fleet_id(db):
    return Fleet.objects.create(slug="traced", definition={}).pk
