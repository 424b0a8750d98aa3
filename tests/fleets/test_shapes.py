import json

import pytest

from apps.accounts.audit import SYSTEM
from apps.fleets.definitions import InvalidDefinition, apply_file, export

pytestmark = pytest.mark.django_db

SCHEMA = {"source": "string", "leads": [{"company": "string", "size": "integer"}]}


def apply(*, first=None, second=None, **keys):
    roles = {"a": {"prompt": "Go.", "join": first}, "b": {"prompt": "Go.", "join": second}}
    handoff = {"handoff": "leads", "producer": "a", "consumer": "b", "schema": SCHEMA} | keys
    return apply_file(json.dumps({"fleet": "f", "roles": roles, "handoffs": [handoff]}), actor=SYSTEM)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"each": "laeds"}, "each: 'laeds' is not a list at the top of the schema. Did you mean 'leads'"),
        ({"each": "source"}, "is not a list at the top of the schema. Its lists are leads"),
        ({"each": "a", "schema": {"a": "string"}}, "must name a list at the top of the schema, which has none"),
        ({"when": "payload.source =="}, "when: .* is not a valid expression"),
        ({"when": "source == 'fair'"}, "A field is read as payload.source"),
        ({"when": "item.size > 5"}, "'item' is not one of its variables"),
        ({"when": "payload.sauce == 'fair'"}, "there is no field 'sauce'"),
        ({"when": "payload.source"}, "not true or false"),
        ({"each": "leads", "when": "item.company > 5"}, "mixes kinds of value"),
        ({"first": "all"}, "roles.a.join: has nothing to wait for"),
        ({"second": "any"}, "is not 'all' or 'available'"),
    ],
)
def test_a_shape_that_cannot_work_is_refused(keys, said):
    with pytest.raises(InvalidDefinition, match=said):
        apply(**keys)


def test_a_list_may_be_defined_elsewhere_in_a_json_schema():
    schema = {"$defs": {"many": {"type": "array"}}, "properties": {"leads": {"$ref": "#/$defs/many"}}}
    assert apply(each="leads", schema=None, json_schema=schema).changed


def test_the_keys_survive_an_export():
    fleet = apply(each="leads", when="item.size > 5", second="all").fleet
    again = apply_file(export(fleet), actor=SYSTEM)
    [handoff] = again.fleet.spec.handoffs
    assert not again.changed
    assert (handoff.each, handoff.when, again.fleet.spec.roles["b"].join) == ("leads", "item.size > 5", "all")
