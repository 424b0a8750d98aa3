import pytest

from apps.llm.catalog import default_max_tokens, limits_of

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "model",
    [
        "claude-haiku-4-5",
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_a_documented_model_is_known_however_its_host_spells_it(model):
    limits = limits_of(model)
    assert (limits.context_window, limits.max_output_tokens) == (200_000, 64_000)
    assert not limits.supports_effort
    assert not limits.supports_adaptive_thinking


def test_nothing_is_made_up_about_an_unknown_model():
    limits = limits_of("house-model")
    assert (limits.context_window, limits.max_output_tokens) == (None, None)
    assert limits.supports_effort
    assert not limits.supports_adaptive_thinking


@pytest.mark.parametrize(
    ("model", "effort", "tokens"),
    [
        ("claude-sonnet-5-5", None, 16_000),
        ("claude-sonnet-5-5", "low", 16_000),
        ("claude-sonnet-5-5", "high", 32_000),
        ("claude-opus-5-6", "max", 128_000),
        ("claude-sonnet-4-6", "max", 64_000),
        ("house-model", "max", 64_000),
    ],
)
def test_more_effort_gets_more_room_up_to_the_models_limit(model, effort, tokens):
    assert default_max_tokens(model, effort) == tokens
