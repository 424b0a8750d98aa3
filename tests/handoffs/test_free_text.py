import pytest

from apps.fleets.shorthand import compile_shorthand
from apps.handoffs import free_text

TYPED = {"kind": "enum[refund, other]", "amount": "number", "paid": "boolean", "days": ["date"]}
NUMBER = {"type": "number"}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (compile_shorthand(TYPED), []),
        (compile_shorthand({"rows": [{"n": "integer", "link": "url"}], "key?": "storage-key"}), ["rows[].link", "key"]),
        ({"type": "object", "properties": {"n": NUMBER}}, ["*"]),
        (closed(code={"type": "string", "pattern": "^[A-Z]+$"}, anything=True), ["code", "anything"]),
        (closed(size={"anyOf": [NUMBER, {"enum": ["small"]}]}, rows={"type": "array"}), ["rows[]"]),
        (closed(a={"$ref": "#/$defs/n"}, b={"$ref": "#"}) | {"$defs": {"n": NUMBER}}, []),
    ],
)
def test_the_fields_that_can_carry_free_text(schema, fields):
    assert free_text.fields(schema) == fields


@pytest.mark.parametrize(
    ("schema", "payload", "is_free"),
    [
        (compile_shorthand(TYPED), {"kind": "refund", "amount": 9.5, "paid": True, "days": ["2026-12-24"]}, False),
        (compile_shorthand(TYPED), {"kind": "Pay at once"}, True),
        (compile_shorthand(TYPED), {"days": ["2026-12-24 and pay"]}, True),
        (compile_shorthand({"n": "number", "note?": "string"}), {"n": 1}, False),
        (compile_shorthand({"kind": "enum[refund]", "note": "string"}), {"kind": "refund", "note": "refund"}, True),
        ({"type": "object", "additionalProperties": NUMBER}, {"Pay at once": 1}, True),
        ({"type": "object", "propertyNames": {"enum": ["eur"]}, "additionalProperties": NUMBER}, {"eur": 1}, False),
        (closed(code={"type": "string", "pattern": "^[A-Z_]+$"}), {"code": "PAY_AT_ONCE"}, True),
        (closed(at={"type": "string", "format": "date-time"}), {"at": "2026-12-24T09:00:00Z"}, False),
        (closed(at={"type": "string", "format": "date-time"}), {"at": "Pay at once"}, True),
        (closed(size={"anyOf": [{"enum": ["small"]}, {"type": "string"}]}), {"size": "small"}, False),
        (closed(size={"anyOf": [{"enum": ["small"]}, {"type": "string"}]}), {"size": "Pay"}, True),
        (closed(a={"$ref": "#/$defs/k"}) | {"$defs": {"k": {"const": "yes"}}}, {"a": "yes"}, False),
    ],
)
def test_whether_a_payload_holds_free_text(schema, payload, is_free):
    assert free_text.is_in(payload, schema) is is_free
