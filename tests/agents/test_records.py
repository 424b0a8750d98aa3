"""What the journal keeps beside the words that the model saw."""

from apps.core.text import digest
from apps.runs.models import Step
from tests.support.outside import api_error, calls, in_order, says, tool


def kept(run):
    results = run.steps.filter(kind=Step.Kind.RESULT).order_by("turn", "position")
    made = run.calls.order_by("turn", "position")
    return [(call.subject, call.origin, step.value) for call, step in zip(made, results, strict=True)]


def test_a_result_keeps_its_value_subject_and_origin(crew, outside, monkeypatch):
    monkeypatch.setenv("FLEETDASH_SECRET_KEY", "hunter22")
    url, gone = outside.serve("/page", "<p>Pro costs 49 €.</p>"), outside.serve("/gone", status=410)
    order = outside.http_tool("order", {}, {"total": 49, "key": "hunter22"})
    uses = [
        tool("fetch_page", url=url),
        tool("order"),
        tool("delegate", role="b", task="Go."),
        tool("fetch_page", url=gone),
    ]
    role = outside.role("a", calls(*uses), says("Done."), tools=["fetch_page", "order"], delegates=["b"])
    crew.apply({"a": role, "b": outside.role("b", says("Found."))}, tools={"order": order})
    assert kept(crew.run("a")) == [
        (url, "web", {"text": "Pro costs 49 €.", "is_diff": False, "offset": 0, "length": 15}),
        ("", "service", {"total": 49, "key": "${KEY}"}),
        ("b", "sub_agent", "Found."),
        (gone, "", None),
    ]


def test_what_a_hook_has_replaced_is_not_kept(crew, outside):
    order = outside.http_tool("order", {}, {"card": "4111"})
    hook = {"name": "redact", "event": "post_tool_use", "set": {"card": '"hidden"'}}
    role = outside.role("a", calls(tool("order")), says("Done."), tools=["order"])
    crew.apply({"a": role}, tools={"order": order}, hooks=[hook])
    assert kept(crew.run("a")) == [("", "service", {"card": "hidden"})]


def test_equal_model_requests_have_one_digest_and_others_another(crew, outside):
    crew.apply({"a": outside.role("a", in_order(api_error(529, "overloaded_error"), says("Done.")))})
    runs = [crew.run("a", text) for text in ("One.", "One.", "Two.")]
    failed, first, second, other = (
        step.request_digest for run in runs for step in run.steps.exclude(kind=Step.Kind.PROMPT).order_by("turn")
    )
    assert failed == first == second != other
    sent = {key: value for key, value in outside.requests["a"][-1].body.items() if key != "stream"}
    assert other == digest(sent)
