"""Reading a filter from the address. One that makes no sense is left out, and the page says so."""

from collections.abc import Collection
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.core.errors import NotFound
from apps.core.text import clip, storable
from apps.dashboard import live


def choice(request: HttpRequest, name: str, choices: Collection[str]) -> str:
    value = request.GET.get(name, "")
    if not value or value in choices:
        return value
    warn_ignored(request, name)
    return ""


def number(request: HttpRequest, name: str, highest: int = 2**31) -> int | None:
    value = request.GET.get(name, "")
    if value.isdecimal() and len(value) < 12 and 1 <= int(value) <= highest:
        return int(value)
    if value:
        warn_ignored(request, name)
    return None


def chain(request: HttpRequest) -> UUID | None:
    """Unlike a filter it is never left out, since the page would then answer for another chain."""
    text = request.GET.get("chain")
    try:
        return UUID(text) if text else None
    except ValueError:
        raise NotFound(_("The link to that chain is not valid.")) from None


def warn_ignored(request: HttpRequest, name: str) -> None:
    if not live.polled_region(request):  # or each poll would leave a message for the next page
        value = storable(clip(request.GET.get(name, ""), 60))
        text = _("There is no {name} {value!r} here, so that part of the link was left out.")
        messages.warning(request, text.format(name=name, value=value))
