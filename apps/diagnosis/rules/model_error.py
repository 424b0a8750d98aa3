"""The model's service failed for as long as the run had time, or turned the request down."""

from collections.abc import Iterator
from typing import NamedTuple

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, edit_role, run_link, span_link
from apps.diagnosis.lineage import Lineage
from apps.diagnosis.rules.shared import ended_by, in_run, retry
from apps.diagnosis.wording import the
from apps.llm.failures import ErrorKind
from apps.runs.models import Step
from apps.runs.states import Fault


class Advice(NamedTuple):
    fix: str
    in_the_role: bool = False  # whether the role's editor can mend it


_GENERAL = Advice("Run it again. If it fails the same way, `fleetdash doctor --connect` tries the key.")
_OUTAGE = Advice(
    "Run it again once the service has recovered. A `fallback_model` or a longer timeout helps the role through the "
    "next time.",
    in_the_role=True,
)
_ADVICE: dict[str, Advice] = {
    ErrorKind.OVERLOADED: _OUTAGE,
    ErrorKind.SERVER_ERROR: _OUTAGE,
    ErrorKind.RATE_LIMITED: Advice(
        "The account's rate limit was reached. Let fewer runs work at once, or have the limit raised."
    ),
    ErrorKind.UNREACHABLE: Advice(
        "Check that the worker can reach the model's service; `fleetdash doctor --connect` tries it. Then run it again."
    ),
    ErrorKind.TOO_LONG: Advice(
        "The request does not fit the model, even without its tool results. Shorten the input or the prompt, give "
        "the role fewer tools, or choose a model with a larger context window.",
        in_the_role=True,
    ),
    ErrorKind.NOT_SIGNED_IN: Advice(
        "Set a valid key for the model's service, and check it with `fleetdash doctor --connect`. "
        "Until then every run fails."
    ),
    ErrorKind.NOT_PERMITTED: Advice(
        "The key may not make this request. Have its access widened, or choose a model that it may use.",
        in_the_role=True,
    ),
    ErrorKind.NO_WORKSPACE: Advice("Set ANTHROPIC_WORKSPACE_ID to a workspace that the key may use, and restart."),
    ErrorKind.NO_CREDIT: Advice("Add credit to the account, or settle its billing. Until then every run fails."),
    ErrorKind.SPEND_LIMIT: Advice(
        "The account has reached its spend limit at the model's service, which is not one of fleetdash's budgets. "
        "Have it raised there, or wait for its next period."
    ),
    ErrorKind.UNKNOWN_MODEL: Advice(
        "The service knows no model of this name: it is misspelt or withdrawn. Choose another for the role. "
        "If no model works, check the service's address.",
        in_the_role=True,
    ),
    ErrorKind.NO_WEB_SEARCH: Advice(
        "This host, model or account has no web search. Have it switched on, or take `web_search` from the role.",
        in_the_role=True,
    ),
    ErrorKind.REJECTED: Advice(
        "The service turned the request down, and will do so again. Change what its message names.", in_the_role=True
    ),
}


def find(lineage: Lineage) -> Iterator[Cause]:
    for member in ended_by(lineage, Fault.MODEL_ERROR):
        run = member.run
        advice, evidence = _GENERAL, [run_link(run)]
        last = run.steps.defer("content").order_by("turn", "position").last()
        if last and last.kind == Step.Kind.FAILED:
            advice = _ADVICE.get(last.tag, _GENERAL)
            evidence.append(span_link(run, last.span_id, "The failed call"))
        yield in_run(
            Code.MODEL_ERROR,
            run,
            clause=f"{the(member.role)} got no usable answer from the model",
            aside=clip(run.error, 300),
            fix=advice.fix,
            evidence=evidence,
            remedies=[*retry(lineage, run), *([edit_role(member.role)] if advice.in_the_role else [])],
        )
