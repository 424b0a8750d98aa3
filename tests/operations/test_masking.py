import re

import pytest
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.models import User
from apps.agents.results import PREVIEW_CHARACTERS
from apps.privacy.personal_data import maskers, redact
from apps.traces import indexing
from apps.traces.models import Span, SpanPayload, SpanWords, Trace
from apps.traces.writer import write_spans
from tests.support.outside import calls, says, tool
from tests.traces.spans import agent

PRIVATE = "zelda@example.com 4111 1111 1111 1111 CUST-90210"
LEAK = re.compile("zelda|4111 1111|CUST-9")


@pytest.fixture(autouse=True)
def _patterns(settings):
    settings.FLEETDASH_MASK, settings.FLEETDASH_OWN_MASKS = ("email", "card"), {"CUSTOMER": r"CUST-\d+"}


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ("Write to <o'neil.b+x@mail.example.co.uk>.", "Write to <[email]>."),
        ("?to=jürgen%40example.de&x=1", "?to=[email]&x=1"),
        (r'"Hi,\nbob@example.com"', r'"Hi,\n[email]"'),
        ("4111-1111-1111-1111, 3782 822463 10005", "[card], [card]"),
        ("'to zelda@exam…' or 'zelda@example.co.…' or 'zelda@…'", "'to [email]…' or '[email]…' or '[email]…'"),
        ("'4111 1111 1111 111…' and '411111111…'", "'[card]…' and '[card]…'"),
        ("in 2026 4111 1111 1111 1111 123", "in 2026 [card] 123"),
        ({"a@example.com": [4111111111111111, "CUST-7\ud800"]}, {"[email]": ["[card]", "[customer]\ufffd"]}),
    ],
)
def test_what_is_masked(value, masked):
    assert redact(value) == masked


@pytest.mark.parametrize("value", ["4111 1111 1111 1112", "0.4111111111111111", 1766667600004, "react@18.2.0", "@team"])
def test_what_is_left_alone(value):
    assert redact(value) == value


def test_without_patterns_nothing_is_even_copied(settings):
    settings.FLEETDASH_MASK, settings.FLEETDASH_OWN_MASKS = (), {}
    payload = {"to": [PRIVATE]}
    assert redact(payload) is payload


@pytest.mark.parametrize(
    ("built_in", "own", "cause"),
    [(("mail",), {}, "takes email and card"), ((), {"A": "(x"}, "FLEETDASH_MASK_A is not"), ((), {"A": "x*"}, "empty")],
)
def test_a_pattern_that_cannot_be_used_is_refused(built_in, own, cause):
    with pytest.raises(ImproperlyConfigured, match=cause):
        maskers(built_in, own)


def test_an_error_that_cuts_a_match_short_leaves_none_in_a_span(crew, outside):
    long = {"mail": "x " * 35 + "zelda@example.com", "card": "x " * 31 + "4111 1111 1111 1111"}
    contract = {"handoff": "h", "producer": "a", "consumer": "b", "schema": dict.fromkeys(long, "string (max 9 chars)")}
    roles = {"a": outside.role("a", calls(tool("handoff_h", **long)), says("No."), says("No.")), "b": outside.role("b")}
    crew.apply(roles, handoffs=[contract])
    crew.run("a")

    stored = str([list(model.objects.values_list()) for model in (Span, SpanPayload)])
    assert "[email]…" in stored
    assert LEAK.findall(stored) == []


def test_no_span_and_no_pane_holds_a_match_but_the_model_reads_it(crew, outside, client):
    cut_in_half = outside.serve("/a", "x " * (PREVIEW_CHARACTERS // 2 - 200) + PRIVATE * 9, content_type="text/plain")
    script = calls(
        tool("fetch_page", url=cut_in_half),
        tool("fetch_page", url=outside.serve("/zelda@example.com", "", status=404)),
        tool("memory_write", key="notes/a", value=PRIVATE),
    )
    fleet = crew.apply({"a": outside.role("a", script, says(PRIVATE), tools=["fetch_page"], memory={"write": "notes"})})
    run = crew.run("a", PRIVATE)
    write_spans(
        fleet.pk, [agent(1, PRIVATE, name=PRIVATE, status="error", error=PRIVATE, attributes={PRIVATE: PRIVATE})]
    )
    indexing.index_backlog()

    stored = str([list(model.objects.values_list()) for model in (Span, SpanPayload, SpanWords, Trace)])
    assert "[email] [card] [customer]" in stored
    assert LEAK.findall(stored) == []
    assert run.output == PRIVATE

    client.force_login(User.objects.create_superuser("engineer@example.com", None))
    pages = [f"spans/{span.span_id}/pane/" for span in crew.spans(run)] + ["", f"spans/{run.span_id}/download/input/"]
    shown = "".join(client.get(f"/fleets/crew/traces/{run.trace_id}/{page}").text for page in pages)
    assert "[email] [card] [customer]" in shown
    assert LEAK.findall(shown) == []
