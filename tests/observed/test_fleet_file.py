"""The key `observed`, and what cannot go with it."""

import pytest
import yaml

from apps.core.errors import Conflict, Invalid
from apps.engine import controls
from apps.fleets import definitions
from tests.support.crew import TESTER

OBSERVED, OWN = {"observed": True}, {"prompt": "Go."}
HANDOFF = {"handoff": "findings", "producer": "a", "consumer": "b"}


def test_both_spellings_survive_an_export(crew):
    roles = {"a": OBSERVED, "b": {"observed": {"agent": "Chief Editor"}}}
    fleet = crew.apply(roles, handoffs=[HANDOFF])
    exported = definitions.export(fleet)
    assert yaml.safe_load(exported)["roles"] == roles
    assert not definitions.apply_file(exported, actor=TESTER).changed
    assert fleet.spec.observed_agents == {"a": "a", "Chief Editor": "b"}


@pytest.mark.parametrize(
    ("roles", "handoffs", "complaint"),
    [
        ({"a": {"observed": False}}, [], "roles.a.prompt: is required"),
        ({"a": {"observed": "yes please"}}, [], "neither true nor a mapping"),
        ({"a": {"observed": {"agnet": "x"}}}, [], "Did you mean 'agent'"),
        ({"a": OBSERVED | OWN}, [], "roles.a.prompt: has no effect"),
        ({"a": OBSERVED | {"triggers": [{"cron": "0 9 * * *"}]}}, [], "roles.a.triggers: has no effect"),
        ({"a": OBSERVED | {"paused": True}}, [], "roles.a.paused: has no effect"),
        ({"a": OBSERVED, "b": {"observed": {"agent": "a"}}}, [], "is the role a already"),
        ({"a": OBSERVED, "b": OWN | {"delegates": ["a"]}}, [], "no role can delegate to it"),
        ({"a": OBSERVED, "b": OWN}, [HANDOFF], "Either all its roles do, or none"),
        ({"a": OBSERVED, "b": OBSERVED}, [HANDOFF | {"approval": True}], "approval: has no effect"),
        ({"a": OWN, "b": OWN}, [HANDOFF], "needs exactly one of schema, json_schema"),
    ],
)
def test_what_could_not_work_is_refused(crew, roles, handoffs, complaint):
    with pytest.raises(Invalid, match=complaint):
        crew.apply(roles, handoffs=handoffs)


@pytest.mark.parametrize("options", [{}, {"trial": True}, {"conversation": "chat"}])
def test_it_cannot_be_started(crew, options):
    fleet = crew.apply({"a": OBSERVED})
    with pytest.raises(Conflict, match="a runs elsewhere"):
        crew.start("a", **options)
    assert not fleet.runs.exists()
    assert not fleet.conversations.exists()


def test_it_cannot_be_paused(crew):
    with pytest.raises(Conflict, match="a runs elsewhere"):
        controls.set_role_paused(crew.apply({"a": OBSERVED}), "a", True, actor=TESTER)
