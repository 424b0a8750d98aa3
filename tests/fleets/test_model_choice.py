import json

import pytest
from django.core.management import CommandError, call_command

from apps.core import clock
from apps.engine import controls
from apps.fleets import definitions, tokens
from apps.fleets.definitions import Conflict, InvalidDefinition
from apps.llm import catalog
from apps.llm.models import ModelPrice
from tests.support.crew import TESTER
from tests.support.model_list import entry, fetch_list

pytestmark = pytest.mark.django_db


def file_with(**role):
    return json.dumps({"fleet": "crew", "roles": {"a": {"prompt": "Work."} | role}})


def apply(force=False, **role):
    return definitions.apply_file(file_with(**role), actor=TESTER, force=force)


def edit(fleet, **role):
    return definitions.edit(fleet, lambda definition: definition["roles"]["a"].update(role), actor=TESTER)


def warnings(applied):
    return [line for line in applied.changes if line.startswith("Warning: ")]


def judge(model, name="kind"):
    return {"name": name, "judge": "It is kind.", "model": model}


@pytest.mark.parametrize(
    ("role", "field", "words"),
    [
        ({"model": "claude-sonet-5-5"}, "model", "Did you mean 'claude-sonnet-5-5'?"),
        ({"model": "Claude-Haiku-4.5"}, "model", "Did you mean 'claude-haiku-4-5'?"),
        ({"model": "claude-haiku-4-5-20251002"}, "model", "Did you mean 'claude-haiku-4-5-20251001'?"),
        ({"model": "gpt"}, "model", "The newest are claude-sonnet-5-6, "),
        ({"fallback_model": "claude-haiku-55"}, "fallback_model", "Did you mean 'claude-haiku-5-5'?"),
        ({"evals": [judge("claude-hiaku-5-5")]}, "evals[0].model", "Did you mean 'claude-haiku-5-5'?"),
        ({"model": "claude-haiku-4-5", "effort": "low"}, "effort", "claude-haiku-4-5 takes no effort"),
        ({"model": "claude-opus-4-5", "effort": "max"}, "effort", "It takes low, medium, high."),
        ({"model": "claude-haiku-4-5", "max_tokens": 64_001}, "max_tokens", "more than the 64,000 tokens"),
    ],
)
def test_what_the_api_would_refuse_is_refused_at_its_field(outside, role, field, words):
    fetch_list(outside)
    with pytest.raises(InvalidDefinition) as refusal:
        apply(**role)
    [problem] = map(str, refusal.value.problems)
    assert problem.startswith(f"line 1, roles.a.{field}: ")
    assert words in problem
    fleet = apply().fleet
    with pytest.raises(InvalidDefinition):
        edit(fleet, **role)


@pytest.mark.parametrize(
    "model", ["claude-haiku-4-5", "claude-haiku-4-5-20251001", "claude-sonnet-5-5-20260901", "claude-sonnet-4-0"]
)
def test_aliases_and_dated_ids_both_count(outside, model):
    fetch_list(outside)
    assert warnings(apply(model=model, max_tokens=64_000)) == []


def test_the_command_and_the_api_name_the_line(outside, client, tmp_path):
    fetch_list(outside)
    file = tmp_path / "fleet.yaml"
    file.write_text("fleet: crew\nroles:\n  a:\n    prompt: Work.\n    model: claude-sonet-5-5\n")
    with pytest.raises(CommandError, match=r"line 5, roles\.a\.model: .* is not in the API's list"):
        call_command("apply", str(file))
    headers = {"Authorization": f"Bearer {tokens.create_token('ci', access='own', fleet=None, actor=TESTER)[1]}"}
    answer = client.put("/api/v1/fleets/crew", file.read_text(), "application/yaml", headers=headers)
    assert answer.status_code == InvalidDefinition.http_status
    assert "line 5, roles.a.model" in answer.text


def test_without_a_list_an_unknown_model_is_only_warned_of(outside):
    [warning] = warnings(apply(model="claude-sonet-5-5", evals=[judge("claude-sonet-5-5")]))
    assert warning.startswith("Warning: roles.a.model: 'claude-sonet-5-5' has no known price")
    assert "under Prices" in warning


def test_without_a_list_effort_is_refused_and_a_high_max_tokens_warned_of(outside):
    with pytest.raises(InvalidDefinition, match="takes no effort"):
        apply(model="claude-haiku-4-5", effort="high")
    [warning] = warnings(apply(model="claude-haiku-4-5", max_tokens=100_000))
    assert "more than the 64,000" in warning
    assert apply(model="house-model", effort="max", max_tokens=500_000).changed


def test_a_stale_list_refuses_nothing(outside):
    fetch_list(outside)
    with clock.travel(catalog.STALE_AFTER):
        assert apply(model="claude-opus-6").changed


def test_a_model_with_a_price_of_its_own_need_not_be_listed(outside):
    fetch_list(outside)
    ModelPrice.objects.create(model="house-model", input=1, output=5)
    assert warnings(apply(model="house-model")) == []


def test_the_default_model_is_never_refused(outside):
    fetch_list(outside, entry("claude-haiku-5-5"))
    [warning] = warnings(apply())
    assert "not in the API's list" in warning


def test_a_stored_fault_blocks_no_other_change(outside):
    role = {"model": "claude-opus-4-1", "evals": [judge("claude-haiku-5-5", "first"), judge("claude-3-haiku")]}
    fleet = apply(**role).fleet
    fetch_list(outside)
    assert controls.set_role_paused(fleet, "a", True, actor=TESTER).spec.roles["a"].paused
    assert len(warnings(apply(**role, prompt="Work harder."))) == 2
    assert edit(fleet, evals=role["evals"][1:]).changed
    with pytest.raises(InvalidDefinition, match="claude-opus-4-2"):
        edit(fleet, model="claude-opus-4-2")


def test_a_file_may_keep_a_fault_that_the_browser_has_mended(outside):
    fleet = apply(model="claude-sonet-5-5").fleet
    fetch_list(outside)
    edit(fleet, model="claude-sonnet-5-5")
    applied = apply(model="claude-sonet-5-5", prompt="Work harder.")
    assert (applied.fleet.spec.roles["a"].model, warnings(applied)) == ("claude-sonnet-5-5", [])


def test_a_files_model_that_does_not_take_the_browsers_effort_is_a_conflict(outside):
    edit(apply().fleet, effort="high")
    with pytest.raises(Conflict, match="takes no effort"):
        apply(model="claude-haiku-4-5")
    assert apply(model="claude-haiku-4-5", force=True).fleet.spec.roles["a"].effort is None


def test_a_broken_price_variable_is_warned_of_and_blocks_no_change(outside, settings):
    fetch_list(outside)
    settings.FLEETDASH_PRICES = '{"house-model": {"input": 3}}'
    [warning] = warnings(apply(model="house-model"))
    assert "FLEETDASH_PRICES is not valid: house-model.output" in warning
