"""Setting a fleet's own secrets, and confining those of the environment. `Fleet.load_secrets` reads both."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.db import write_transaction
from apps.core.errors import Invalid, NotFound, TooLarge
from apps.fleets import needs
from apps.fleets.models import Confinement, Fleet
from apps.fleets.problems import Path
from apps.privacy import secrets
from apps.vault import loaded

MAX_SECRETS = 100
MAX_SECRET_LENGTH = 8192
MAX_SECRET_NAME = 100


@dataclass(frozen=True)
class Secret:
    """What may be shown of one."""

    name: str
    own: loaded.Value | None
    in_environment: bool  # and it may serve this fleet
    is_withheld: bool
    problem: str
    paths: list[Path]

    @property
    def version(self) -> str:
        return loaded.version(self.own)

    @property
    def source(self) -> str | None:
        return "fleet" if self.own else "environment" if self.in_environment else None

    @property
    def places(self) -> list[str]:
        return [".".join(map(str, path)) for path in self.paths]

    @property
    def tools(self) -> list[str]:
        return sorted({str(path[1]) for path in self.paths if path[0] == "tools"})

    @property
    def is_too_short_to_mask(self) -> bool:
        return bool(self.own and self.own.texts and len(self.own.read()) < secrets.SHORTEST_MASKED)


def listed(fleet: Fleet) -> list[Secret]:
    """The fleet's own and those that it names. It learns of no other secret of the environment."""
    available, own = fleet.load_secrets(), fleet.own_secrets()
    withheld = fleet.withheld_secrets()
    shared = secrets.in_environment().keys() - withheld
    places: dict[str, list[Path]] = defaultdict(list)
    for path, name in needs.secrets_named(fleet.spec):
        places[name].append(path)
    return [
        Secret(
            name,
            own.get(name),
            in_environment=name in shared,
            is_withheld=name in withheld,
            problem=available.problem_of(name),
            paths=places[name],
        )
        for name in sorted({*own, *places})
    ]


def put(fleet: Fleet, name: str, value: str, *, actor: Actor, seen: str | None = None) -> Secret:
    value = value.strip()
    _check(name, value)
    with write_transaction():
        _lock(fleet, name, seen)
        own = fleet.own_secrets()
        if name not in own and len(own) >= MAX_SECRETS:
            raise Invalid(_("A fleet can have %(most)d secrets. Remove one first.") % {"most": MAX_SECRETS})
        label = _("The secret ${%(name)s} of the fleet %(fleet)s") % {"name": name, "fleet": fleet.slug}
        loaded.put(fleet.secret_entry(name), value, label=label, by=actor.name)
        audit.record(actor, "secret.replace" if name in own else "secret.set", fleet=fleet.slug, subject=name)
        return next(secret for secret in listed(fleet) if secret.name == name)


def remove(fleet: Fleet, name: str, *, actor: Actor, seen: str | None = None) -> None:
    with write_transaction():
        _lock(fleet, name, seen)
        if name not in fleet.own_secrets():
            raise NotFound(_("The fleet has no secret %(name)r of its own.") % {"name": name})
        loaded.delete(fleet.secret_entry(name))
        audit.record(actor, "secret.remove", fleet=fleet.slug, subject=name)


def confined_to(name: str) -> list[str] | None:
    """The slugs of the fleets that a secret of the environment serves. None stands for all."""
    confinement = Confinement.objects.filter(name=name).first()
    return sorted(confinement.fleets.values_list("slug", flat=True)) if confinement else None


def confine(name: str, fleets: Collection[Fleet] | None, *, actor: Actor) -> None:
    """With None, it serves every fleet again."""
    with write_transaction():
        before = confined_to(name)
        if fleets is None:
            Confinement.objects.filter(name=name).delete()
        else:
            Confinement.objects.get_or_create(name=name)[0].fleets.set(fleets)
        if (after := confined_to(name)) != before:
            was, now = ({"fleets": "all" if slugs is None else slugs} for slugs in (before, after))
            audit.record(actor, "secret.confine", subject=name, before=was, after=now)


def _lock(fleet: Fleet, name: str, seen: str | None) -> None:
    Fleet.objects.select_for_update(no_key=True).filter(pk=fleet.pk).exists()
    if seen is not None:
        loaded.require_version(seen, fleet.secret_entry(name))


def _check(name: str, value: str) -> None:
    if not secrets.REFERENCE.fullmatch(f"${{{name}}}") or len(name) > MAX_SECRET_NAME:
        text = _("A secret's name is up to %(most)d letters, digits and underscores, such as CRM_KEY.")
        raise Invalid(text % {"most": MAX_SECRET_NAME})
    if not value:
        raise Invalid(_("The value is empty."))
    if len(value) > MAX_SECRET_LENGTH:
        raise TooLarge(_("A secret can have %(most)d characters.") % {"most": MAX_SECRET_LENGTH})
    if re.search(r"[\x00-\x1f\x7f\ufffd]", value):
        raise Invalid(_("The value holds a line break or a control character, which no address or header can."))
