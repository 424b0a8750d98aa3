"""The history of a role or a contract, as anyone who sees the fleet may read it."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.dashboard.pager import paginate
from apps.fleets import changes
from apps.fleets.changes import Change
from apps.fleets.models import Version

PAGE_SIZE = 10


class Edit(NamedTuple):
    version: Version
    changes: list[Change]


def history(request: HttpRequest, versions: QuerySet[Any]) -> dict[str, Any]:
    """What components/edits.html needs."""
    page = paginate(request, versions, ("-number",), size=PAGE_SIZE, parameter="edits")
    earlier = dict(versions.filter(number__in=[row.number - 1 for row in page]).values_list("number", "definition"))
    edits = [
        Edit(row, changes.between(without_secrets(earlier.get(row.number - 1, {})), without_secrets(row.definition)))
        for row in page
    ]
    return {"edits": edits, "edits_page": page}


def host_of(webhook: str) -> str:
    """A webhook's path and query are often its password."""
    return urlsplit(webhook).netloc.rpartition("@")[2] or webhook.partition("/")[0]


def without_secrets(definition: dict[str, Any]) -> dict[str, Any]:
    def hidden(item: dict[str, Any]) -> dict[str, Any]:
        masks = {"secret": lambda secret: _("(hidden)"), "webhook": host_of}
        return {key: masks[key](value) if value and key in masks else value for key, value in item.items()}

    lists = {key: [hidden(item) for item in definition[key]] for key in ("triggers", "deliver") if definition.get(key)}
    return definition | lists
