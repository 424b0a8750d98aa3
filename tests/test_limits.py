"""The manual's table of limits, and the refusals that no app's own tests reach."""

import json
import re
from pathlib import Path

import pytest
from django.utils.module_loading import import_string

from apps.core.errors import Invalid
from apps.diagnosis import explain, questions
from apps.engine import triggers
from apps.fleets import reader, tokens
from apps.fleets.checks import values
from apps.fleets.validation import parse_file
from apps.knowledge import documents
from tests.support.crew import TESTER

ROOT = Path(__file__).parents[1]
ROWS = re.findall(r"\| ([0-9,]+)( MiB)?[a-z ]* \|[^|]+\| `(\S+)` \|", (ROOT / "docs/limits.md").read_text())
TABLE = {
    name if name.startswith("fleetdash.") else f"apps.{name}": int(number.replace(",", "")) * (2**20 if mebi else 1)
    for number, mebi, name in ROWS
}
# These decide how something is shown or recognised, and turn nobody away.
NOT_LIMITS = (
    *("apps.dashboard.", "apps.diagnosis.", "apps.demo.", "apps.slack.setup.", "apps.web.consent."),
    *("apps.evidence.diffs.", "apps.evidence.records.", "apps.evidence.work."),
    "apps.web.readable.MAX_ROW_CHARACTERS",
)
# These pace or divide work, catch a corrupt number or shorten a report. Each is explained beside its value.
INTERNAL = {
    "apps.agents.retries.MAX_WAIT_SECONDS",
    "apps.alerts.approval_posts.MAX_INPUT_CHARACTERS",
    "apps.alerts.incidents.MAX_PARAGRAPH_LENGTH",
    "apps.alerts.incidents.MAX_TITLE_LENGTH",
    "apps.erasure.progress.MAX_LISTED_RUNS",
    "apps.evals.judging.MAX_REASON_LENGTH",
    "apps.evals.judging.MAX_WAIT_SECONDS",
    "apps.fleets.problems.MAX_PROBLEMS",
    "apps.llm.usage.MAX_COUNT",
    "apps.observed.backlog.MAX_ATTEMPTS",
    "apps.observed.making.MAX_CALLS_IN_A_PASS",
    "apps.observed.making.MAX_CHARACTERS_IN_A_PASS",
    "apps.outbox.claims.MAX_ERROR_LENGTH",
    "apps.outbox.mrkdwn.MAX_SECTION_LENGTH",
    "apps.replay.replays.MAX_REPEATS_SHOWN",
    "apps.replay.versions.MAX_VERSIONS_SEARCHED",
    "apps.runs.labels.MAX_SOURCES",
    "apps.runs.lease.MAX_PARALLEL_CALLS",
    "apps.slack.socket_mode.MAX_BACK_OFF_SECONDS",
    "apps.traces.otlp.usage.MAX_STATED_COST",
    "apps.traces.otlp.usage.MAX_TOKENS",
    "apps.traces.words.MAX_WORD_LENGTH",
    "apps.validation.schemas.MAX_VIOLATIONS",
}


def test_the_table_gives_each_constant_s_value():
    assert {name: import_string(name) for name in TABLE} == TABLE


def test_the_table_leaves_no_limit_out():
    constants = [
        ".".join([*path.relative_to(ROOT).with_suffix("").parts, name])
        for path in (ROOT / "apps").rglob("*.py")
        for name in re.findall(r"^(MAX_\w+) = ", path.read_text(), re.MULTILINE)
    ]
    assert {name for name in constants if name not in TABLE and not name.startswith(NOT_LIMITS)} == INTERNAL


def file_with(role="a", handoff="h", sources=()):
    roles = {role: {"prompt": "Go.", "sources": sources}, "b": {"prompt": "Go."}}
    contract = {"handoff": handoff, "producer": role, "consumer": "b", "schema": {"text": "string"}}
    return parse_file(json.dumps({"fleet": "crew", "roles": roles, "handoffs": [contract]}))


@pytest.mark.parametrize(
    ("limit", "attempt"),
    [
        (values.MAX_NAME, lambda crew, text: file_with(role=text)),
        (values.MAX_HANDOFF_NAME, lambda crew, text: file_with(handoff=text)),
        (triggers.MAX_KEY_LENGTH, lambda crew, text: crew.start("a", idempotency_key=text)),
        (tokens.MAX_NAME, lambda crew, text: tokens.create_token(text, access="own", fleet=None, actor=TESTER)),
        (questions.MAX_QUESTION_CHARACTERS, lambda crew, text: explain.answer(crew.fleet, text)),
    ],
)
def test_a_text_may_reach_its_limit_and_not_pass_it(crew, outside, limit, attempt):
    crew.apply({"a": outside.role("a")})
    attempt(crew, "x" * limit)
    with pytest.raises(Invalid, match=f"{limit:,}"):
        attempt(crew, "x" * (limit + 1))


def test_a_fleet_file_with_too_many_values():
    with pytest.raises(Invalid, match=f"{reader.MAX_VALUES:,} values"):
        file_with(sources=["x"] * reader.MAX_VALUES)


def test_a_document_with_too_long_a_name(crew, outside):
    file = ("x" * documents.MAX_NAME_CHARACTERS + ".md", b"Text.")
    [upload] = documents.add_documents(crew.apply({"a": outside.role("a")}), "faq", [file], actor=TESTER)
    assert f"longer than {documents.MAX_NAME_CHARACTERS}" in upload.refusal
