"""The model's service failed for as long as the run had time, or turned the request down."""

from collections.abc import Iterator

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.core.text import clip
from apps.diagnosis.causes import Cause, Code, Link, Page, edit_role
from apps.diagnosis.lineage import Lineage
from apps.llm.failures import ErrorKind
from apps.runs.models import Step
from apps.runs.states import Fault

_GENERAL = _("Run it again. If it fails the same way, `fleetdash doctor --connect` tries the key.")
_OUTAGE = _(
    "Run it again once the service has recovered. A `fallback_model` or a longer timeout helps the role through "
    "the next time."
)
_FIXES: dict[str, Promise] = {
    ErrorKind.OVERLOADED: _OUTAGE,
    ErrorKind.SERVER_ERROR: _OUTAGE,
    ErrorKind.RATE_LIMITED: _(
        "The account's rate limit was reached. Let fewer runs work at once, or have the limit raised."
    ),
    ErrorKind.UNREACHABLE: _(
        "Check that the worker can reach the model's service; `fleetdash doctor --connect` tries it. Then run it again."
    ),
    ErrorKind.TOO_LONG: _(
        "The request does not fit the model, even without its tool results. Shorten the input or the prompt, give the"
        " role fewer tools, or choose a model with a larger context window."
    ),
    ErrorKind.NOT_SIGNED_IN: _(
        "Have an administrator set a valid key under Connections, which also tests it. Until then every run fails."
    ),
    ErrorKind.NOT_PERMITTED: _(
        "The key may not make this request. Have its access widened, or choose a model that it may use."
    ),
    ErrorKind.NO_WORKSPACE: _(
        "The key needs a workspace that it may use. Enter both under Connections, or set ANTHROPIC_WORKSPACE_ID."
    ),
    ErrorKind.NO_CREDIT: _("Add credit to the account, or fix its billing. Until then every run fails."),
    ErrorKind.SPEND_LIMIT: _(
        "The account has reached its spend limit at the model's service, which is not one of fleetdash's budgets. "
        "Have it raised there, or wait for its next period."
    ),
    ErrorKind.UNKNOWN_MODEL: _(
        "The service knows no model of this name: it is misspelt or withdrawn. Choose another for the role. If no "
        "model works, check the service's address."
    ),
    ErrorKind.NO_WEB_SEARCH: _(
        "This host, model or account has no web search. Have it switched on, or take `web_search` from the role."
    ),
    ErrorKind.REJECTED: _("The service turned the request down, and will do so again. Change what its message names."),
}
_FIXABLE_IN_THE_ROLE = {
    ErrorKind.OVERLOADED,
    ErrorKind.SERVER_ERROR,
    ErrorKind.TOO_LONG,
    ErrorKind.NOT_PERMITTED,
    ErrorKind.UNKNOWN_MODEL,
    ErrorKind.NO_WEB_SEARCH,
    ErrorKind.REJECTED,
}


def find(lineage: Lineage) -> Iterator[Cause]:
    for node in lineage.ended_by(Fault.MODEL_ERROR):
        call, remedies = lineage.failed_model_calls.get(node.run.id), node.retry_links
        kind = call.tag if call and call.kind == Step.Kind.FAILED else ""
        if kind in _FIXABLE_IN_THE_ROLE:
            remedies.append(edit_role(node.role))
        elif kind in (ErrorKind.NOT_SIGNED_IN, ErrorKind.NO_WORKSPACE):
            remedies.insert(0, Link(str(_("Set the model's key")), Page.MODEL_KEY))
        yield node.cause_in_model_call(
            Code.MODEL_ERROR,
            call,
            clause=_("the {role} got no usable answer from the model").format(role=node.role),
            aside=clip(node.run.error, 300),
            fix=str(_FIXES.get(kind, _GENERAL)),
            remedies=remedies,
        )
