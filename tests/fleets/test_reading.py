import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import TooLarge
from apps.fleets.problems import InvalidDefinition
from apps.fleets.reader import MAX_BYTES
from apps.fleets.validation import parse_file, validate
from apps.fleets.writer import to_yaml

ROOT = Path(__file__).parents[2]
STARTER = (ROOT / "apps/fleets/starter.yaml").read_text()
BASE = "fleet: f\nroles:\n  a:\n    prompt: Grüezi 😀\n"
HANDOFF = BASE + "  b: {prompt: x}\nhandoffs:\n  - handoff: h\n    producer: a\n    consumer: b\n"
HOOK = BASE + "hooks:\n  - name: h\n    event: pre_tool_use\n"
MCP = "tools: {crm: {mcp: {url: 'https://crm.example/mcp'}}}\n"
DRAFT = "http://json-schema.org/draft-0%d/schema#"
AS_JSON = {"fleet": "f", "roles": {"a": {"prompt": "Grüezi 😀"}}}
quickly = settings(max_examples=150, derandomize=True, database=None, deadline=None)


def problems(content):
    with pytest.raises(InvalidDefinition) as caught:
        parse_file(content)
    return caught.value.problems


@pytest.mark.parametrize(
    "content",
    [
        *(BASE.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        BASE.encode("utf-32"),
        "\ufeff---\n" + BASE + "...\n",
        json.dumps(AS_JSON, indent="\t"),
        json.dumps(AS_JSON, indent="\t", ensure_ascii=False),
        BASE + "    description:\nbudgets:\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(content):
    assert parse_file(content).as_written() == AS_JSON


def test_the_field_decides_whether_a_value_is_text():
    spec = parse_file("fleet: 007\nteam: 1.10\nroles:\n  on: {prompt: no, description: 2026-01-02, paused: yes}")
    role = spec.roles["on"]
    assert (spec.fleet, spec.team, role.prompt, role.description, role.paused) == (
        "007",
        "1.10",
        "no",
        "2026-01-02",
        True,
    )


def test_json_schema_keeps_words_as_text_and_numbers_as_numbers():
    fields = "{a: {enum: [no, on, 1, true, '2']}, b: {type: string, enum: [1], maxLength: 5, title: 2026}}"
    spec = parse_file(HANDOFF + f"    json_schema: {{properties: {fields}, additionalProperties: no}}")
    assert spec.handoff("h").compiled_schema == {
        "type": "object",
        "properties": {
            "a": {"enum": ["no", "on", 1, True, "2"]},
            "b": {"type": "string", "enum": ["1"], "maxLength": 5, "title": "2026"},
        },
        "additionalProperties": False,
    }


def test_merge_keys_copy_and_may_be_overridden():
    spec = parse_file("fleet: f\nroles:\n  a: &a {prompt: x, max_turns: 2}\n  b: {prompt: y, <<: *a}")
    assert spec.roles["b"].as_written() == {"prompt": "y", "max_turns": 2}


def test_an_alias_means_the_latest_anchor_of_its_name():
    spec = parse_file("fleet: f\nroles:\n  a: {prompt: &p x}\n  b: {prompt: &p y}\n  c: {prompt: *p}")
    assert spec.roles["c"].prompt == "y"


def test_nul_and_half_an_emoji_are_replaced():
    assert parse_file('fleet: f\nroles: {a: {prompt: "a\0b\\0c\\ud83d"}}').roles["a"].prompt == "a\ufffdb\ufffdc\ufffd"


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        ("# nothing", 1, "empty"),
        (BASE.replace(": f", ":\xa0f"), 2, "Line 1 has a no-break space"),
        ("- a", 1, "not a mapping"),
        (BASE.encode("latin-1", "ignore"), 4, "UTF-8"),
        (BASE + "---\n" + BASE, 6, "second document"),
        (BASE + "    prompt: again", 5, "roles.a.prompt: duplicate key 'prompt'; it is also on line 4"),
        (BASE + "    max_trns: 3", 5, "roles.a.max_trns: unknown key 'max_trns'. Did you mean 'max_turns'?"),
        (BASE + "    max_turns: 0", 5, "'0' must be more than 0"),
        (BASE + "    timeout: 10", 5, "'10' is not a duration"),
        (BASE + "    effort: hihg", 5, "Did you mean 'high'?"),
        (BASE + "    description: Note: this", 5, "needs quotes"),
        (BASE + "\tmodel: x", 5, "tabs"),
        (BASE + "    triggers:\n      - cron: */5 * * * *", 6, "in quotes"),
        (BASE + "    triggers: [{cron: 0 25 * * *}]", 5, "bad hour"),
        (BASE + "    triggers: [{cron: 0 0 30 2 *}]", 5, "not a cron line"),
        (BASE + "    triggers: [{slack: C1, webhook: w}]", 5, "exactly one of cron, slack, webhook"),
        (BASE + "    triggers: [{slack: C1}]\n  b: {prompt: x, triggers: [{slack: C1}]}", 6, "'C1' is already used"),
        (BASE + "    tools: [fetch_pgae]", 5, "Did you mean 'fetch_page'?"),
        (BASE + "    tools: [memory_read]", 5, "gets it by `memory: {read"),
        (BASE + "    delegates:\n      - a\n      - ghost", 7, "'ghost' is not a role"),
        (BASE + "    sources: [example.com]", 5, "not a URL"),
        (BASE + "    memory: {read: [watchlist/*]}", 5, "not a namespace"),
        (BASE + "  b: {}", 5, "roles.b.prompt: is required"),
        (BASE + "  b c: {prompt: x}", 5, "not a name"),
        (BASE + "timezone: Berlin", 5, "Did you mean 'Europe/Berlin'?"),
        (BASE + "owner: nobody", 5, "not an email address"),
        (BASE + "budgets: [{usd: .nan, per: day}]", 5, "not a number"),
        (BASE + "tools: {escalate: {python: x}}", 5, "built-in"),
        (BASE + "tools:\n  t: {http: {url: 'https://a.example', methd: GET}}", 6, "Did you mean 'method'?"),
        (HANDOFF, 7, "exactly one of schema, json_schema"),
        (HANDOFF + "    schema: {kind: enum[a, b]}", 10, '"enum[a, b]" in quotes'),
        (HANDOFF + "    schema:\n      l:\n        - n: strng", 12, "schema.l[0].n: 'strng' is not a type. Did you"),
        (HANDOFF + "    json_schema: {type: array}", 10, "at the top"),
        (HANDOFF + "    json_schema: {properties: {a: {type: text}}}", 10, "not valid JSON Schema"),
        (HANDOFF + "    json_schema: {properties: {a: {$ref: '#/$defs/a'}}}", 10, "not a part of this schema"),
        (HANDOFF.replace("consumer: b", "consumer: a") + "    schema: {}", 9, "cycle, which would never end: a → a"),
        (HANDOFF + "    json_schema: {$schema: 'http://['}", 10, "$schema: is not valid JSON Schema"),
        (HANDOFF + "    json_schema: {not: {$id: 'http://['}}", 10, "not.$id: is not valid JSON Schema"),
        (HANDOFF + f"    json_schema: {{$schema: '{DRAFT % 4}', id: 'a:', not: {{id: '//['}}}}", 10, "is no URI"),
        (HANDOFF + f"    json_schema: {{$schema: '{DRAFT % 3}'}}", 10, "too old"),
        (HANDOFF + "    json_schema: {pattern: '%s'}" % ("(a" * 3000), 10, "pattern: is not valid JSON Schema"),
        (BASE + "    max_turns: " + "9" * 5000, 5, "is too large"),
        (BASE + '    description: "\\ud83d \\U00110000"', 5, "\\U00110000 names no character"),
        (f"```yaml\n{BASE}```", 1, "Leave out Markdown's"),
        ('{\n  // mine\n  "fleet": "f"\n}', 3, "Line 2 has a comment that starts with //"),
        (BASE + "".join(f"  r{n}: {{prompt: x}}\n" for n in range(1000)), 2, "roles: has 1,001 entries"),
        (HOOK + "    set:\n" + "".join(f"      f{n}: {n:03}{'+1' * 1999}\n" for n in range(20)), 21, "in all"),
        (HANDOFF + "    json_schema: {required: [a], $dynamicRef: '#/required'}", 10, "not a part of this schema"),
        (HANDOFF + "    json_schema: {properties: {type: {}}, $ref: '#/properties'}", 10, "not a part of this"),
        (HANDOFF + "    json_schema: {anyOf: [{not: {$ref: '#'}}]}", 10, "leads back to itself"),
        (HANDOFF + "    json_schema: {$ref: ''}", 10, "leads back to itself"),
        (HOOK, 6, "does nothing"),
        (HOOK + "    decision: deny\n    when: input.amount >", 9, "does not parse"),
        (HOOK + "    decision: deny\n    when: inptu.amount > 1", 9, "Did you mean 'input'?"),
        (HOOK + '    decision: deny\n    when: !("a" in succeeded)', 9, "in quotes"),
        (HOOK + "    decision: deny\n    when: amount > 1", 9, "read as input.amount"),
        (HOOK + "    decision: deny\n    when: len(input.note) > 1", 9, "Did you mean 'size'?"),
        (HOOK + "    decision: deny\n    when: input.a and input.b", 9, "Write &&"),
        (HANDOFF + "    schema:\n      tags: list[string]", 11, "such as [string]"),
        (HANDOFF + "    schema: {}\n    name: x", 11, "The keys here are handoff"),
        (HOOK + "    set: {currency: CHF}", 8, "quotes of its own"),
        (HOOK + "    decision: deny\n    tool: refund*\n" + MCP, 9, "matches no tool"),
        (HOOK + "    decision: deny\n    tool: crm\n" + MCP, 9, "'crm__*'"),
        (HOOK.replace("pre_", "post_") + "    decision: deny", 8, "too late"),
        (BASE + "x: " + "[" * 100_000, 5, "nested more than"),
        (BASE + "x: " + "[" * 500 + "]" * 500, 5, "nested more than"),
        (BASE + "x: &x [*x]", 5, "nested more than"),
        (HOOK + "    decision: deny\n    tool: [a, *_all]", 9, "in quotes"),
        (HOOK + "    decision: deny\n    when: ! has(input.a)", 9, "as a tag"),
        (BASE + "x: [" + "a," * 110_000, 5, "more than 50,000 values"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)), 6, "aliases"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_a_fault_is_named_with_its_line(content, line, said):
    [problem] = problems(content)
    assert said in str(problem)
    assert problem.line == line


def test_faults_of_every_kind_are_reported_together():
    found = problems(BASE + "    modle: x\n    delegates: [ghost]\ntimezone: Mars\nfleet: g\n")
    assert [problem.line for problem in found] == [5, 6, 7, 8]


def test_roles_may_delegate_in_a_circle_beside_a_handoff():
    roles = "x, delegates: c}\n  c: {prompt: x, delegates: b}"
    assert parse_file(HANDOFF.replace("x}", roles) + "    schema: {}").roles["c"].delegates == ["b"]


def test_a_schema_may_refer_to_itself_for_a_field():
    assert parse_file(HANDOFF + "    json_schema: {properties: {child: {anyOf: [{$ref: '#'}, true]}}}").handoffs


def test_an_mcp_servers_tools_may_be_narrowed_and_hooked():
    hooks = "hooks: [{name: h, event: pre_tool_use, decision: ask, tool: ['crm__del*', '*_all', 'memory_*']}]\n"
    assert parse_file(BASE + "    tools: [crm__find]\n" + MCP + hooks).roles["a"].tools == ["crm__find"]


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(TooLarge):
        parse_file(BASE.encode() + b"#" * MAX_BYTES)


def test_the_examples_in_the_manual_make_one_valid_file():
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/fleet-file.md").read_text(), re.DOTALL)
    assert len(parse_file("".join(blocks)).hooks) == 3


@quickly
@given(st.binary(max_size=40))
def test_arbitrary_bytes_are_refused(content):
    assert problems(content)


words = st.sampled_from(
    ["no", "1e3", "TrUe", "null", "~", "<<", "007", "a: b", " a\n b\n\n", "a \n", "long word " * 30]
)
texts = words | st.text(max_size=20) | st.lists(words | st.text(max_size=2)).map("".join)


@quickly
@given(texts, st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts)
def test_an_export_reads_back_the_same(text, value):
    tool = {"python": "t", "json_schema": {"properties": {text: {"const": value}}}}
    spec = validate({"fleet": "f", "roles": {"a": {"prompt": "x", "description": text}}, "tools": {"t": tool}})
    assert json.dumps(parse_file(to_yaml(spec.as_written())).as_written()) == json.dumps(spec.as_written())
