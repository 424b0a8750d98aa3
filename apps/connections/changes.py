"""Storing and removing connections. The audit log names what changed, and never a value."""

from collections.abc import Collection, Mapping

from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core.db import write_transaction
from apps.core.errors import Conflict
from apps.llm.models import ModelList
from apps.vault import connections, loaded
from apps.vault.connections import Setting


def version(settings: Collection[Setting]) -> str:
    return loaded.version(*(setting.stored for setting in settings))


def require_changeable(settings: Collection[Setting], seen: str) -> None:
    if connections.are_ignored():
        raise Conflict(_("The demo takes no real keys. Start `fleetdash up` to use your own."))
    loaded.require_version(seen, *(setting.entry for setting in settings))


def store(values: Mapping[Setting, str], *, actor: Actor, note: str = "") -> None:
    """All or nothing. An empty value removes what was stored, so that the environment's applies again."""
    with write_transaction():
        for setting, value in values.items():
            if value:
                action = "connection.replace" if setting.stored else "connection.set"
                loaded.put(setting.entry, value, label=str(setting.label), by=actor.name)
                audit.record(actor, action, subject=str(setting.label), note=note)
            elif loaded.delete(setting.entry):
                audit.record(actor, "connection.remove", subject=str(setting.label))
        if Setting.MODEL_KEY in values:
            ModelList.objects.all().delete()  # another key may see other models, so a worker asks at once
