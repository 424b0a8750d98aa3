"""A schema's way to the Messages API, and an input's way back."""

import itertools
import json
from typing import NamedTuple
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.agents.schemas.names import Renaming
from apps.agents.schemas.translation import translate
from apps.validation.schemas import violations
from tests.support.api_schemas import tool_schema_objection

DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
TEXT = {"type": "string"}
# Several of them come to the same alias, or are one another's alias.
AWKWARD = ["due date", "due_date", "due/date", "due_date_2", "größe", "grosse", "日付", "名前", "field", "", "a\n"]
names = st.sampled_from([*AWKWARD, "x" * 64, "x" * 65, "x" * 66, "properties", "$ref"]) | st.text(max_size=3)


class Field(NamedTuple):
    """A key of an example that its schema names, unlike the key of a free-form map."""

    name: str


def spelt(example, aliases):
    if isinstance(example, list):
        return [spelt(item, aliases) for item in example]
    if not isinstance(example, dict):
        return example
    return {
        aliases.get(key.name, key.name) if isinstance(key, Field) else key: spelt(item, aliases)
        for key, item in example.items()
    }


@st.composite
def schemas_with_examples(draw):
    draft, definitions, numbers = draw(st.sampled_from([None, DRAFT_4, DRAFT_7])), {}, itertools.count()
    place = "definitions" if draft else "$defs"

    def record(depth):
        fields = {name: anything(depth - 1) for name in draw(st.lists(names, min_size=1, max_size=3, unique=True))}
        schema = {"type": "object", "properties": {name: field for name, (field, _) in fields.items()}}
        schema |= {"required": list(fields), "additionalProperties": False}
        schema["dependencies" if draft else "dependentRequired"] = {min(fields): [max(fields)]}
        return schema, {Field(name): example for name, (_, example) in fields.items()}

    def wrapped(schema, depth):
        form = draw(st.sampled_from(["plain", "$ref", "allOf", "anyOf", "oneOf"]))
        if form == "$ref":
            definitions[name := f"a part {next(numbers)}"] = schema
            return {"$ref": f"#/{place}/{quote(name)}"}
        if form in ("anyOf", "oneOf"):
            other, _ = record(depth - 1)
            return {form: [other | {"minProperties": 4}, schema]}
        return {"allOf": [schema]} if form == "allOf" else schema

    def anything(depth):
        kind = draw(st.sampled_from(["record", "list", "tuple", "map", "text", "number"][0 if depth > 0 else 4 :]))
        if kind == "text":
            return TEXT, draw(names)
        if kind == "number":
            return {"minimum": 0, "exclusiveMinimum": True} if draft == DRAFT_4 else {"exclusiveMinimum": 0}, 1
        schema, example = record(depth)
        schema = wrapped(schema, depth)
        if kind == "list":
            return {"type": "array", "items": schema}, [example, example]
        if kind == "tuple":
            first, rest = ("items", "additionalItems") if draft else ("prefixItems", "items")
            return {"type": "array", first: [TEXT], rest: schema}, ["first", example]
        if kind == "map":
            return {"type": "object", "additionalProperties": schema}, {draw(names): example}
        return schema, example

    schema, example = record(3)
    schema = {"type": "object", **wrapped(schema, 2), place: definitions}
    return schema | {"$schema": draft} if draft else schema, example


@settings(max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(schemas_with_examples())
def test_what_fits_the_original_fits_the_translation_and_comes_back_as_it_was(case):
    schema, example = case
    translation = translate(schema)
    renaming = Renaming(translation.upgraded, translation.aliases)
    written, sent = spelt(example, {}), spelt(example, translation.aliases)
    assert violations(schema, written) == []
    assert tool_schema_objection(translation.sent) == ""
    assert violations(translation.sent, sent) == []
    assert violations(translation.sent, {}) != [] or "oneOf" in schema or "anyOf" in schema
    assert renaming.restore(sent) == renaming.restore(written) == written


def test_a_schema_that_the_api_accepts_goes_out_as_it_is():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "definitions": {"Unused": TEXT},
        "properties": {
            "b": {"oneOf": [TEXT, {"$ref": "#"}], "x-widget": {"rows": 2}},
            "a.b-c": {"$ref": "#/properties/b"},
        },
        "required": ["not a property"],
        "type": "object",
    }
    assert json.dumps(translate(schema).sent) == json.dumps(schema)


def test_aliases_are_readable_and_stay_apart():
    schema = {"properties": dict.fromkeys(["due date", "due_date", "Größe", "page[size]", "名前", "日付"], TEXT)}
    shown = translate(schema).sent["properties"]
    assert list(shown) == ["due_date_2", "due_date", "Grosse", "page_size", "field", "field_2"]
    assert shown["field"] == {"type": "string", "title": "名前"}


@pytest.mark.parametrize(
    ("draft", "old", "new"),
    [
        (DRAFT_4, {"maximum": 5, "exclusiveMaximum": True}, {"exclusiveMaximum": 5}),
        (None, {"minimum": 5, "exclusiveMinimum": False}, {"minimum": 5}),
        (DRAFT_7, {"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        (DRAFT_7, {"items": TEXT, "additionalItems": False}, {"items": TEXT}),
        (
            DRAFT_7,
            {"dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
            {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"required": ["d"]}}},
        ),
        (None, {"properties": {"a": {"required": True}}}, {"properties": {"a": {}}, "required": ["a"]}),
        (None, "string", {}),
        (None, {"type": "words", "description": "Any."}, {"description": "Any."}),
    ],
)
def test_older_and_invalid_forms_become_draft_2020_12(draft, old, new):
    schema = {"type": "object", "properties": {"x": old}} | ({"$schema": draft} if draft else {})
    assert translate(schema).sent == {"type": "object", "properties": {"x": new}}


@pytest.mark.parametrize(
    ("reference", "more"),
    [
        ("#/properties/a%20b", {}),
        ("#named", {"$defs": {"x": {"$anchor": "named", "properties": {"c d": TEXT}}}}),
        (
            "part.json",
            {"$id": "https://shop.example/", "$defs": {"x": {"$id": "part.json", "properties": {"c d": TEXT}}}},
        ),
        ("#/components/schemas/X", {"components": {"schemas": {"X": {"properties": {"c d": TEXT}}}}}),
    ],
)
def test_every_kind_of_reference_is_followed(reference, more):
    schema = {"properties": {"a b": {"properties": {"c d": TEXT}}, "other": {"$ref": reference}}, **more}
    translation = translate(schema)
    assert [violation.field for violation in violations(translation.sent, {"other": {"c_d": 1}})] == ["other.c_d"]
    restored = Renaming(translation.upgraded, translation.aliases).restore({"other": {"c_d": "x"}})
    assert restored == {"other": {"c d": "x"}}


def test_a_reference_to_the_top_keeps_the_union_that_the_top_loses():
    branches = [{"properties": {"sub filter": {"$ref": "#"}}, "required": ["sub filter"]}, {"required": ["name"]}]
    sent = translate({"anyOf": branches}).sent
    assert violations(sent, {"sub_filter": {"sub_filter": {"name": "x"}}}) == []
    assert [violation.field for violation in violations(sent, {"sub_filter": {}})] == ["sub_filter"]


def test_a_field_is_required_only_if_every_branch_requires_it():
    card = {"properties": {"kind": {"const": "card"}, "number": TEXT}, "required": ["kind", "number"]}
    cash = {"properties": {"kind": {"const": "cash"}}, "required": ["kind"]}
    sent = translate({"oneOf": [{"$ref": "#/$defs/Card"}, cash], "$defs": {"Card": card}}).sent
    assert sent["properties"] == {"kind": {"anyOf": [{"const": "cash"}, {"const": "card"}]}, "number": TEXT}
    assert (sent["required"], sent["$defs"]) == (["kind"], {"Card": card})


def test_conditions_that_cannot_share_the_top_are_both_shown():
    first, second = ({"if": {"required": [name]}, "then": {"required": [name * 2]}} for name in "ab")
    sent = translate({"allOf": [first, second]}).sent
    assert sent.items() >= first.items()
    assert json.loads(sent["description"].partition(": ")[2]) == second


def test_examples_and_rules_about_names_follow_the_aliases():
    sizes = {"properties": {"größe": TEXT}, "propertyNames": {"pattern": "ö"}, "enum": [{"größe": "größe"}]}
    sent = translate({"properties": {"size": sizes | {"default": {"größe": "größe"}}}}).sent
    assert sent["properties"]["size"]["default"] == {"grosse": "größe"}
    assert violations(sent, {"size": {"grosse": "größe"}}) == []
