import os
from unittest import mock

import pytest

from apps.core import clock
from apps.demo import samples, stage
from apps.demo.world import state
from apps.web import network
from tests.support.crew import Crew


@pytest.fixture
def world(settings, tmp_path):
    """The demo's world in its first week. Naming the settings here has them put back afterwards."""
    settings.FLEETDASH_HOME = tmp_path
    settings.FLEETDASH_SIMULATED_MARK = tmp_path / "simulated-model"
    settings.FLEETDASH_SIMULATED_MODEL = False
    settings.FLEETDASH_PRIVATE_HOSTS = []
    state.found(clock.now())
    with mock.patch.dict(os.environ), mock.patch.dict(network.backends), stage.world():
        yield state


@pytest.fixture
def fleets(db, world):
    with stage.simulated_model():
        samples.install()
        yield


@pytest.fixture
def watchlist(fleets):
    """With its baselines saved."""
    crew = Crew(samples.WATCHLIST, periodic_jobs=False)
    crew.run(samples.SCAN, "")
    return crew


@pytest.fixture
def support(fleets):
    return Crew(samples.SUPPORT)
