"""The chain that is to be replayed: whether it can be, and the fleet as it ran on it."""

from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import AuditEntry
from apps.core.errors import Conflict
from apps.fleets import saving
from apps.fleets.merge import same
from apps.fleets.models import RoleVersion
from apps.fleets.spec import FleetSpec
from apps.handoffs.models import Handoff
from apps.runs.journal import runs_before
from apps.runs.models import Run, Step

_MODEL_CALLS = (Step.Kind.REPLY, Step.Kind.DISCARDED, Step.Kind.FAILED, Step.Kind.SUMMARY)


def chain_of(run: Run) -> QuerySet[Run]:
    return Run.objects.filter(fleet=run.fleet_id, trace_id=run.trace_id).order_by("created_at")


def first_run(run: Run) -> Run:
    """Of the run's chain. It raises if the chain cannot be replayed."""
    if why := obstacle(run):
        raise Conflict(why)
    return chain_of(run).filter(parent=None).select_related("role", "fleet")[0]


def obstacle(run: Run) -> str:
    """Why its chain cannot be replayed, if it cannot."""
    chain = chain_of(run)
    if run.is_observed:
        return _("This chain ran elsewhere. Its spans are not enough to run it again, so it cannot be replayed.")
    if run.replay_id:
        return _("This is a replay itself. Replay its original instead.")
    if run.is_trial:
        return _("This is a trial, which has no chain. Only real runs can be replayed.")
    if chain.filter(ended_at=None).exists():
        return _("This chain is still under way. It can be replayed once it has ended.")
    if Handoff.objects.filter(producer_run__in=chain, status=Handoff.Status.HELD).exists():
        return _("A hand-off of this chain is still held. The chain can be replayed once it has ended.")
    if chain.filter(payloads_expired=True).exists():
        return _("The payloads of this chain have expired, so it cannot be replayed.")
    if Step.objects.filter(run__in=chain, kind__in=_MODEL_CALLS, request_digest="").exists():
        return _("An earlier release recorded this chain without its requests, so it cannot be replayed.")
    return ""


def chains_needed(run: Run) -> set[str]:
    """Its own, and those of the conversation's earlier turns, which the model is sent again."""
    turns = [turn for member in chain_of(run).exclude(conversation=None) for turn in runs_before(member)]
    return {run.trace_id, *Run.objects.filter(id__in=turns).values_list("trace_id", flat=True)}


def definition_for(first: Run) -> dict[str, Any]:
    """The fleet when the chain began, with the versions that ran where one was edited on the way."""
    definition = _definition_at_start(first)
    spec = FleetSpec.model_validate(definition)
    roles, handoffs = dict(definition["roles"]), {it["handoff"]: it for it in definition.get("handoffs", [])}
    chain = chain_of(first)
    for version in (
        RoleVersion.objects.filter(pk__in=chain.values("role_version")).select_related("role").order_by("pk")
    ):
        name, ran = version.role.name, version.spec
        if name not in spec.roles or not same(*map(saving.version_definition, (spec.roles[name], ran))):
            kept = {key: value for key, value in roles.get(name, {}).items() if key in saving.NOT_IN_A_VERSION}
            roles[name] = ran.model_dump(mode="json", exclude_defaults=True) | kept
    made = Handoff.objects.filter(producer_run__in=chain).select_related("contract").defer("payload")
    for handoff in {it.contract_id: it for it in made.order_by("-created_at")}.values():  # each contract's first
        versions = handoff.contract.versions.filter(draft=False, created_at__lte=handoff.created_at)
        judged_by = versions.order_by("number").last() or handoff.contract_version
        if judged_by.created_at > (first.started_at or first.created_at):
            handoffs[handoff.contract.name] = judged_by.spec.model_dump(mode="json", exclude_defaults=True)
    return definition | {"roles": roles, "handoffs": list(handoffs.values())}


def _definition_at_start(first: Run) -> dict[str, Any]:
    fleet = first.fleet
    edits = AuditEntry.objects.filter(fleet=fleet.slug, action__in=("fleet.apply", "fleet.edit"))
    since = edits.filter(at__gt=first.started_at or first.created_at).order_by("at", "id")
    before = since.values_list("before", flat=True).first()
    return _in_order_of(fleet.definition, before) if before else fleet.definition


def _in_order_of(pattern: Any, value: Any) -> Any:
    """PostgreSQL has sorted the keys in the audit log, and a model is shown a schema's fields in their order."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        return {key: _in_order_of(pattern.get(key), value[key]) for key in pattern | value if key in value}
    if isinstance(pattern, list) and isinstance(value, list):
        return [*map(_in_order_of, pattern, value), *value[len(pattern) :]]
    return value
