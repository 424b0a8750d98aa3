"""The guard's two rules for tool calls, which hold whatever the model says. `outbox/guard.py` has the third."""

from django.utils.translation import gettext as _

from apps.agents.tools.base import Call, Tool
from apps.agents.tools.pages import FetchPage
from apps.fleets.extensions import Ruling
from apps.runs import labels
from apps.runs.labels import Label
from apps.runs.states import Origin


def ruling(call: Call, tool: Tool, *, is_trusted: bool) -> Ruling | None:
    """`is_trusted` says that a hook with `trust` has allowed the call."""
    run, modes = call.run, {spec.guard for spec in call.run.fleet_specs} - {"off"}
    if not modes or Label.UNTRUSTED not in call.labels:
        return None
    reasons = []
    if _changes_something(call, tool) and not is_trusted:
        reasons.append(_("The tool {tool} is not read-only.").format(tool=call.record.name))
    if Label.CONFIDENTIAL in call.labels and _sends_out(call, tool):
        leak = _("The call could send out confidential data from {origin}.")
        reasons.append(leak.format(origin=labels.origin(run, Label.CONFIDENTIAL)))
    if not reasons:
        return None
    read = _("This run read {origin}.").format(origin=labels.origin(run, Label.UNTRUSTED))
    warning = _("Text from outside may have steered it.")
    return Ruling("deny" if "deny" in modes else "ask", " ".join([read, warning, *reasons]))


def _changes_something(call: Call, tool: Tool) -> bool:
    """The fleet may have learnt since the run began that a tool has effects."""
    present = call.run.fleet.spec.tool(call.record.name)
    return tool.origin == Origin.SERVICE and (not tool.read_only or bool(present and present.read_only is False))


def _sends_out(call: Call, tool: Tool) -> bool:
    if isinstance(tool, FetchPage):
        return call.input.get("url") not in [source.url for source in call.run.role_version.spec.sources]
    if tool.origin == Origin.SERVICE:
        present = call.run.fleet.spec.tool(call.record.name)
        return not (present and present.confidential)
    return tool.origin == Origin.WEB
