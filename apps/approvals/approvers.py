"""Who may decide an approval: the fleet's owners, and the people whom its hook, hand-off or destination names."""

from django.db.models import Q, QuerySet

from apps.accounts.models import User
from apps.approvals.models import Approval
from apps.fleets import permissions
from apps.fleets.permissions import Action


def named_for(approval: Approval) -> set[str]:
    """By the fleet as it is now, so that an edit takes the right away at once. Each part that asks must name them."""
    spec = approval.fleet.spec
    if not spec.approvers:
        return set()
    if approval.hooks:
        by_hook = {hook.name: hook.approvers for hook in spec.hooks}
        lists = [by_hook.get(name, []) for name in approval.hooks]
    elif approval.kind == Approval.Kind.HANDOFF:
        lists = [handoff.approvers for handoff in spec.handoffs if handoff.tool_name == approval.tool]
    elif approval.kind == Approval.Kind.DELIVERY and (role := spec.roles.get(approval.run.role.name)):
        by_address = {destination.address: destination.approvers for destination in role.deliver}
        lists = [by_address.get(address, []) for address in approval.answers.values_list("address", flat=True)]
    else:
        lists = []
    return set.intersection(*map(set, lists)) if lists else set()


def is_named(user: User, approval: Approval) -> bool:
    is_trusted = user.is_active and user.is_confirmed_for(approval.fleet.slug)
    return is_trusted and user.email.lower() in named_for(approval)


def may_decide(user: User, approval: Approval) -> bool:
    return is_named(user, approval) or Action.DECIDE in permissions.allowed(user, approval.fleet)


def assign(approval: Approval) -> list[User]:
    """Stores who is named, so that their home page can find the approval. It gives no right."""
    addresses = named_for(approval)
    people = [User.objects.get_by_natural_key(address) for address in sorted(addresses)]
    approval.approvers.set(people)
    return people


def waiting_for(user: User) -> QuerySet[Approval]:
    assigned = Q(pk__in=user.assigned_approvals.values("pk"), fleet__in=permissions.within_reach(user))
    owned = Q(fleet__in=permissions.managed_fleets(user))
    return Approval.objects.filter(owned | assigned, status=Approval.Status.PENDING)
