from datetime import timedelta

import pytest
from django.db import connection

from apps.core import clock
from apps.engine import presence
from apps.engine.models import Process
from apps.llm import catalog, listing
from apps.llm.catalog import Limits
from apps.llm.models import ModelList
from apps.worker import model_list
from tests.support.model_list import MODELS, entry, fetch_list, page
from tests.support.outside import Raw, api_error
from tests.support.services import free_port

pytestmark = pytest.mark.django_db


def test_limits_come_from_the_list_before_the_documentation(outside):
    fetch_list(outside, entry("claude-sonnet-5-5-20260901", window=500_000, output=8_000, efforts=("low",)))
    assert catalog.limits_of("claude-sonnet-5-5") == Limits(500_000, 8_000, ("low",), supports_adaptive_thinking=True)
    assert catalog.default_max_tokens("claude-sonnet-5-5", None) == 8_000
    assert catalog.limits_of("claude-haiku-4-5").max_output_tokens == 64_000


def test_what_an_entry_leaves_out_stays_as_documented(outside):
    fetch_list(outside, {"type": "model", "id": "claude-haiku-4-5-20251001", "max_tokens": 0, "capabilities": None})
    assert catalog.current_list() == {"claude-haiku-4-5-20251001": Limits(200_000, 64_000, efforts=())}


def test_every_page_is_read(outside):
    def pages(visit):
        return Raw(page(*MODELS[2:]) if "after_id" in visit.query else page(*MODELS[:2], has_more=True))

    outside.serve("/v1/models", pages)
    listing.refresh()
    assert list(catalog.current_list()) == [each["id"] for each in MODELS]


@pytest.mark.parametrize(
    "answer",
    [
        Raw("Not found", 404),
        api_error(401, "authentication_error"),
        Raw("<html>Welcome to the gateway</html>"),
        Raw('{"data": [', content_type="application/json"),
        Raw([1, 2]),
        Raw({"ok": True}),
        Raw({"data": []}),
        Raw({"data": "all of them"}),
        Raw({"data": [None]}),
        Raw({"object": "list", "data": [{"id": "claude-*", "object": "model"}]}),
        Raw(page(entry("nul\x00"))),
        Raw(page(entry("claude-sonnet-5-5", output="plenty"))),
        Raw(page(*MODELS, has_more=True)),
    ],
)
def test_an_answer_that_is_no_whole_list_counts_for_nothing(outside, answer):
    outside.serve("/v1/models", lambda _: answer)
    listing.refresh()
    assert catalog.current_list() == {}
    assert ModelList.objects.get().problem.startswith(("The API answered 40", "The API's"))
    assert catalog.limits_of("claude-sonnet-5-5").max_output_tokens == 128_000


def test_an_api_that_cannot_be_reached(outside, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{free_port()}")
    listing.refresh()
    assert "could not be asked" in ModelList.objects.get().problem


@pytest.mark.parametrize(
    ("name", "value"),
    [("FLEETDASH_MODEL_HOST", "bedrock"), ("FLEETDASH_MODEL_HOST", "vertex"), ("FLEETDASH_SIMULATED_MODEL", True)],
)
def test_a_host_without_a_list_is_not_asked(outside, settings, name, value):
    setattr(settings, name, value)
    fetch_list(outside)
    assert (catalog.current_list(), outside.visits) == ({}, {})


def test_after_a_failure_the_list_serves_until_it_is_stale_and_its_limits_beyond(outside):
    fetch_list(outside, entry("house-model", output=4_000))
    outside.serve("/v1/models", status=503)
    listing.refresh()
    assert list(catalog.current_list()) == ["house-model"]
    with clock.travel(catalog.STALE_AFTER):
        assert catalog.current_list() == {}
        assert catalog.limits_of("house-model").max_output_tokens == 4_000


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"])
def test_a_list_from_another_address_or_key_is_not_used(outside, monkeypatch, variable):
    fetch_list(outside, entry("house-model"))
    monkeypatch.setenv(variable, f"{outside.url}/other")
    assert (catalog.current_list(), catalog.limits_of("house-model")) == ({}, Limits())

    outside.serve("/v1/models", status=404)
    listing.refresh()
    assert ModelList.objects.get().limits == "{}"


def test_a_command_without_a_key_goes_by_the_workers_list(outside, monkeypatch):
    fetch_list(outside)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert len(catalog.current_list()) == len(MODELS)


def test_the_list_is_fetched_when_a_worker_starts_and_then_at_intervals(outside):
    def fetches():
        model_list.refresh_if_due()
        return len(outside.visits["/v1/models"])

    assert fetches() == 0
    presence.report("first", Process.Kind.WORKER)
    assert (fetches(), fetches()) == (1, 1)
    presence.report("second", Process.Kind.WORKER)
    assert (fetches(), fetches()) == (2, 2)
    with clock.travel(model_list.REFRESH_EVERY + timedelta(seconds=1)):
        presence.report("first", Process.Kind.WORKER)
        assert (fetches(), fetches()) == (3, 3)


def test_no_transaction_is_open_while_the_api_is_asked(outside):
    transactions, depths = connection.atomic_blocks, []
    outside.serve("/v1/models", lambda _: depths.append(len(transactions)) or Raw(page(*MODELS)))
    listing.refresh()
    assert depths == [len(transactions)]
