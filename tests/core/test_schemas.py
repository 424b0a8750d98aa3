import pytest

from apps.core.schemas import MAX_VIOLATIONS, storage_keys, violations
from apps.fleets.shorthand import compile_shorthand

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
