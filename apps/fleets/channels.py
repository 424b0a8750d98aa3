"""Which role answers in which Slack channel. All fleets share one Slack app, so a channel has one role among them."""

from apps.accounts.audit import Actor
from apps.fleets.models import Fleet, SlackChannel
from apps.fleets.problems import InvalidDefinition, Problem
from apps.fleets.spec import FleetSpec


def claim(fleet: Fleet, spec: FleetSpec, *, actor: Actor) -> None:
    wanted = {
        trigger.slack: (name, index)
        for name, role in spec.roles.items()
        for index, trigger in enumerate(role.triggers)
        if trigger.slack
    }
    SlackChannel.objects.filter(role__fleet=fleet).delete()
    problems = []
    for channel, (name, index) in sorted(wanted.items()):  # in one order, so that two fleets cannot deadlock
        holder = SlackChannel.objects.get_or_create(channel=channel, defaults={"role": fleet.roles.get(name=name)})[0]
        if holder.role.fleet_id != fleet.pk:
            who = f"{holder.role.fleet}/{holder.role}" if actor.is_administrator else "a role of another fleet"
            message = f"{channel!r} is already answered by {who}, and a channel can have only one role."
            problems.append(Problem(("roles", name, "triggers", index, "slack"), message))
    if problems:
        raise InvalidDefinition(problems)
