import json

import pytest

from apps.accounts.audit import SYSTEM
from apps.agents import toolbox
from apps.fleets import tool_inputs
from apps.fleets.definitions import InvalidDefinition, apply_file, edit
from apps.fleets.models import Fleet

pytestmark = pytest.mark.django_db

HTTP = {"url": "https://shop.example/"}
TOOLS = {
    "refund": {"http": HTTP, "input": {"amount": "number", "day": "date", "lines?": [{"price?": "number"}]}},
    "verify": {"http": HTTP, "input": {"email": "string"}},
    "crm": {"mcp": HTTP},
}
HUGE = {"properties": {"code": {"type": "string", "pattern": "(a{1000}){1000}"}}}


def apply(role=None, **keys):
    roles = {"a": {"prompt": "Go.", "tools": list(TOOLS), **(role or {})}}
    applied = apply_file(json.dumps({"fleet": "f", "roles": roles, "tools": TOOLS, **keys}), actor=SYSTEM)
    return [line for line in applied.changes if line.startswith("Warning")]


def hook(name="h", **keys):
    decision = {} if "set" in keys else {"decision": "ask"}
    return {"name": name, "event": "pre_tool_use", **decision, **keys}


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("output < 3000", "'some text' < 3000 mixes kinds of value"),
        ("size(output)", "the result is 9, not true or false"),
        ("output.total > 3", "it reads a field of something that is not an object"),
    ],
)
def test_a_rule_for_answers_that_cannot_work_is_refused_at_its_field(source, why):
    with pytest.raises(InvalidDefinition) as refused:
        apply({"evals": [{"name": "e", "check": source}]}, outcomes={"o": {"role": "a", "expect": source}})
    problems = refused.value.problems
    assert [problem.path for problem in problems] == [("roles", "a", "evals", 0, "check"), ("outcomes", "o", "expect")]
    assert all(why in problem.message and problem.line for problem in problems)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"when": "input.amonut > 500"}, "hooks.0..when: .* there is no field 'amonut'"),
        ({"when": "input.amount"}, "hooks.0..when: .* not true or false"),
        ({"when": "output.paid"}, "hooks.0..when: .* not an object"),
        ({"set": {"amount": "input.day * 2"}}, "hooks.0..set.amount: .* mixes kinds"),
    ],
)
def test_a_hook_that_fails_on_every_call_is_refused(keys, said):
    with pytest.raises(InvalidDefinition, match=said):
        apply(hooks=[hook(tool="refund", **keys)])


def test_a_file_whose_hook_fails_on_some_tools_applies_with_a_warning():
    [warning] = apply(hooks=[hook(when="input.amount > 500")])
    assert "hooks[0].when: 'input.amount > 500' fails on a call of verify, which would be denied" in warning


def test_what_can_work_passes_in_silence():
    hooks = [
        hook("guarded", when="has(input.amount) && input.amount > 500"),
        hook("by-tool", when="tool == 'refund' && input.amount > 500"),
        hook("optional", tool="refund", when="!input.lines.all(line, line.price > 0)"),
        hook("by-value", tool="refund", when="iso_date(input.day) > '2026' || 1 / (input.amount - 1) > 0"),
        hook("sets", tool="verify", set={"currency": "'CHF'"}),
        hook("reads-what-is-set", tool="verify", when="input.currency == 'CHF'"),
        hook("sets-if", when="has(input.email)", set={"email": "input.email.trim()"}),
        hook("server", tool="crm__*", when="input.anything > 1"),
        hook("reply", event="post_tool_use", tool="refund", set={"paid": "output.total"}),
    ]
    evals = [{"name": "number", "check": "int(output) > 3"}, {"name": "part", "check": "output.split(',')[2] == 'a'"}]
    assert apply({"evals": evals}, hooks=hooks) == []


def test_a_pattern_that_is_too_large_is_refused_at_its_field():
    with pytest.raises(InvalidDefinition, match=r"tools.verify.json_schema.properties.code.pattern: .* written out"):
        apply(tools=TOOLS | {"verify": {"http": HTTP, "json_schema": HUGE}})


def test_a_stored_fleet_with_such_mistakes_takes_unrelated_changes():
    apply()
    fleet = Fleet.objects.get()
    fleet.definition["roles"]["a"]["evals"] = [{"name": "e", "check": "output < 3000"}]
    fleet.definition["hooks"] = [hook(tool=["refund"], when="input.amonut > 500")]
    fleet.definition["tools"]["verify"] = {"http": HTTP, "json_schema": HUGE}
    fleet.save()
    applied = edit(fleet, lambda definition: definition.update(description="New."), actor=SYSTEM)
    assert (applied.changed, sum(line.startswith("Warning") for line in applied.changes)) == (True, 2)
    assert apply_file(json.dumps(fleet.definition | {"description": "New."}), actor=SYSTEM).fleet.spec.hooks


def test_the_built_in_tools_fields_are_those_that_the_model_is_offered(crew, outside):
    tools = ["fetch_page", "watch_page", "escalate"]
    role = outside.role("a", tools=tools, memory={"read": ["notes"]}, delegates=["b"], knowledge=["faq"])
    fleet = crew.apply({"a": role, "b": outside.role("b")})
    offered = {
        name: tool.offer.input_schema["properties"] for name, tool in toolbox.unpack(crew.run("a").setup).items()
    }
    examples = dict(tool_inputs.of_role(fleet.spec, "a"))
    assert examples.keys() == offered.keys()
    assert [name for name, example in examples.items() if set(example or ()) != set(offered[name])] == ["memory_write"]
