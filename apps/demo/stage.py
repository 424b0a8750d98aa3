"""Puts the world, and the simulated model, where this process's tools and SDK will find them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from apps.demo import connections, loopback
from apps.demo.model.wire import SimulatedModel
from apps.demo.world import billing, crm, hosts
from apps.web import network
from apps.worker.commands import LOOPBACK


def has_world() -> bool:
    return bool(network.backends)


@contextmanager
def world() -> Iterator[None]:
    with loopback.serve(hosts.respond) as port:
        network.backends.update(dict.fromkeys(hosts.HOSTS, connections.Backend(port)))
        os.environ["FLEETDASH_SECRET_BILLING_TOKEN"] = billing.TOKEN
        os.environ["FLEETDASH_SECRET_CRM_TOKEN"] = crm.TOKEN
        yield


@contextmanager
def simulated_model() -> Iterator[SimulatedModel]:
    """From here on this process cannot call the real API: its keys are gone from the environment."""
    settings.FLEETDASH_SIMULATED_MARK.write_text("Runs in this folder were answered by the demo's simulated model.\n")
    settings.FLEETDASH_SIMULATED_MODEL = True
    model = SimulatedModel()
    with loopback.serve(model.respond) as port:
        for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
            del os.environ[name]
        os.environ["ANTHROPIC_API_KEY"] = secrets.token_urlsafe(16)
        os.environ["ANTHROPIC_BASE_URL"] = f"http://{LOOPBACK}:{port}"
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = ",".join(filter(None, [exempt, LOOPBACK]))
        yield model
