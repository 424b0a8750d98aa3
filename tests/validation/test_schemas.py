from itertools import product

import pytest
from jsonschema import Draft201909Validator, Draft202012Validator

from apps.fleets.shorthand import compile_shorthand
from apps.validation import schema_patterns
from apps.validation.schemas import MAX_VIOLATIONS, storage_keys, violations

FIELDS = {
    "summary": "string (max 5 chars)",
    "link?": "url",
    "day?": "date",
    "n?": "number",
    "kind?": "enum[no, 'a, b']",
}
SCHEMA = compile_shorthand({"findings": [FIELDS | {"ref?": "storage-key"}]})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"summary": "abcdef"}, "summary: 'abcdef' has 6 characters; the maximum is 5"),
        ({"link": "mailto:a@example.com"}, "link: 'mailto:a@example.com' is not an http or https URL"),
        ({"link": "https://"}, "link: 'https://' is not an http or https URL"),
        ({"day": "2026-02-30"}, "day: '2026-02-30' is not a date such as 2026-12-24"),
        ({"n": True}, "n: true is not a number"),
        ({"kind": "a"}, "kind: 'a' is not one of 'no', 'a, b'"),
        ({"lnik": 1}, "lnik: is not a known field. Did you mean 'link'?"),
    ],
)
def test_a_violation_names_its_field_and_value(fields, said):
    found = violations(SCHEMA, {"findings": [{"summary": "ok"}, {"summary": "ok"} | fields]})
    assert list(map(str, found)) == [f"findings[1].{said}"]


def test_each_missing_and_unknown_field_is_named_up_to_a_bound():
    schema = compile_shorthand({"a": "string", "b": "string"})
    assert [violation.field for violation in violations(schema, {"x": 1, "y": 2})] == ["a", "b", "x", "y"]
    assert len(violations(SCHEMA, {"findings": [{}] * 1000})) == MAX_VIOLATIONS


def test_a_reference_to_elsewhere_is_not_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    [violation] = violations({"$ref": (tmp_path / "any.json").as_uri()}, {})
    assert "cannot be checked" in violation.message


def test_storage_keys_are_found_behind_lists_references_and_choices():
    assert storage_keys(SCHEMA, {"findings": [{"summary": "a", "ref": "w/1"}]}) == [("findings[0].ref", "w/1")]
    key = {"type": "string", "format": "storage-key"}
    schema = {"$defs": {"key": key}, "additionalProperties": {"anyOf": [{"$ref": "#/$defs/key"}, {"type": "null"}]}}
    assert storage_keys(schema, {"a": "w/1", "b": None}) == [("a", "w/1")]


ENDLESS, UNLUCKY = "^(a|aa)+$", "a" * 80 + "!"
DRAFT_7, DRAFT_2019 = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"properties": {"a": {"pattern": ENDLESS}}}, {"a": UNLUCKY}),
        ({"properties": {"a": {"not": {"pattern": ENDLESS}}}}, {"a": UNLUCKY}),
        ({"patternProperties": {ENDLESS: {}}}, {UNLUCKY: 1}),
        ({"additionalProperties": False, "patternProperties": {ENDLESS: {}}}, {UNLUCKY: 1}),
        ({"items": {"$schema": DRAFT_7, "pattern": ENDLESS}}, [UNLUCKY]),
        ({"unevaluatedProperties": False, "patternProperties": {ENDLESS: {}}}, {UNLUCKY: 1}),
        ({"$schema": DRAFT_2019, "unevaluatedProperties": False, "patternProperties": {ENDLESS: {}}}, {UNLUCKY: 1}),
        ({"propertyNames": {"pattern": ENDLESS}}, {UNLUCKY: 1}),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$schema": DRAFT_7, "pattern": ENDLESS}}}, UNLUCKY),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": ENDLESS}, [UNLUCKY]),
        ({"items": {"$schema": DRAFT_7.replace("7", "3"), "pattern": ENDLESS}}, [UNLUCKY]),
        (
            {"unevaluatedProperties": False, "$ref": "#/$defs/a", "$defs": {"a": {"patternProperties": {ENDLESS: {}}}}},
            {UNLUCKY: 1},
        ),
        ({"items": {"not": {"pattern": ENDLESS}}}, ["a" * 14 + "!"] * 10_000),  # each is quick, and all are not
    ],
)
def test_a_pattern_that_would_never_finish_is_named(schema, value, monkeypatch):
    monkeypatch.setattr(schema_patterns, "MAX_SECONDS", 0.01)
    [found] = violations(schema, value)
    assert found.message == f"cannot be checked: the pattern {ENDLESS!r} took more than 0.01 s to match"
    assert storage_keys(schema, value) == []


A, B = {"patternProperties": {"^a": {"type": "integer"}}}, {"properties": {"b": {"const": 1}}, "required": ["b"]}


@pytest.mark.parametrize(
    "schema",
    [
        A | B,
        {"allOf": [A, True]},
        {"anyOf": [A, B]},
        {"oneOf": [A | {"required": ["a"]}, B]},
        {"not": B},
        {"if": B, "then": A, "else": {"properties": {"c": {}}}},
        {"dependentSchemas": {"b": A}} | B,
        {"allOf": [{"additionalProperties": {"const": 1}}]},
        {"allOf": [B | {"unevaluatedProperties": True}]},
        {"$ref": "#/$defs/a", "$defs": {"a": A}},
        {"$dynamicRef": "#a", "$defs": {"a": A | {"$dynamicAnchor": "a"}}},
        {"$ref": "in/a", "$defs": {"a": {"$id": "in/a", "$ref": "b"}, "b": B | {"$id": "in/b"}}},
        {"$schema": DRAFT_2019, "properties": {"b": {}, "c": {"$recursiveRef": "#", "unevaluatedProperties": False}}},
    ],
)
@pytest.mark.parametrize("keyword", ["additionalProperties", "unevaluatedProperties"])
def test_fields_are_left_over_as_jsonschema_itself_finds(schema, keyword):
    schema = schema | {keyword: False}
    stock = Draft201909Validator if "$schema" in schema else Draft202012Validator
    for parts in product([{}, {"a": 1}, {"a": "x"}], [{}, {"b": 1}, {"b": 2}], [{}, {"c": {"b": 1}}, {"c": {"d": 1}}]):
        value = parts[0] | parts[1] | parts[2]
        assert (violations(schema, value) == []) == stock(schema).is_valid(value), value


def test_a_pattern_that_is_none_is_named():
    [found] = violations({"pattern": "(a"}, "a")
    assert found.message.startswith("cannot be checked: the pattern '(a' is not valid")


def test_patterns_look_ahead_know_letters_beyond_ascii_and_sort_fields():
    schema = {
        "properties": {"word": {"pattern": r"^(?!no)\w+$"}},
        "patternProperties": {"^n_": {"type": "number"}},
        "additionalProperties": {"type": "boolean"},
    }
    assert violations(schema, {"word": "Prüfung", "n_1": 1, "other": True}) == []
    bad = {"word": "nothing", "n_1": True, "other": 1}
    assert [it.field for it in violations(schema, bad)] == ["word", "n_1", "other"]
    assert str(violations(schema | {"additionalProperties": False}, bad)[-1]) == "other: is not a known field"


@pytest.mark.parametrize(
    ("pattern", "fits", "does_not"),
    [
        ("^/users/{id}$", "/users/{id}", "/users/7"),
        ("^{{date}}$", "{{date}}", "date"),
        ("^v{e}$", "v{e}", "zzz"),
        (r"^\{a{2}b{,1}c{1,}\\{x}$", r"{aac\{x}", "{ac"),
    ],
)
def test_braces_repeat_or_stand_for_themselves(pattern, fits, does_not):
    assert [len(violations({"pattern": pattern}, text)) for text in (fits, does_not)] == [0, 1]


def test_a_storage_key_is_found_behind_a_reference_to_the_whole_schema():
    schema = {"$schema": DRAFT_7, "properties": {"key": {"format": "storage-key"}, "next": {"$ref": "#"}}}
    assert storage_keys(schema, {"key": "a", "next": {"key": "b"}}) == [("key", "a"), ("next.key", "b")]


@pytest.mark.parametrize(
    "pattern",
    [
        "(a{1000}){1000}",
        "a{1000000}",
        "((){999}){999}",
        "(a{999})(?#x){999}",
        "((a{100}){100,}b){100}",
        r"([)]{999}\)){999}",
    ],
)
def test_a_pattern_that_would_fill_the_memory_is_not_compiled(pattern):
    [violation] = violations({"not": {"pattern": pattern}}, "a")
    assert "more than 50,000 characters when its repeats are written out" in violation.message


@pytest.mark.parametrize("pattern", ["^.{1,1000000}$", "^a{1000}b{0,1000}$", "^([a-f]{2}){500}$", "[a{99999}]"])
def test_long_repeats_that_cost_little_are_matched(pattern):
    assert violations({"pattern": pattern}, "a" * 1000) == []


@pytest.mark.parametrize(
    ("items", "unique"),
    [
        ([{"n": n} for n in range(20_000)], True),  # minutes, if each were compared with every other
        ([{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}], False),
        ([1, True, "1", [1], [True], 0, False, None, "None", [], {}], True),
    ],
)
def test_unique_items(items, unique):
    assert (violations({"uniqueItems": True}, items) == []) == unique
