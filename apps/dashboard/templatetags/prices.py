from collections.abc import Iterable
from typing import Any

from django import template

from apps.accounts import administrators
from apps.accounts.signed_in import user_of
from apps.fleets import permissions
from apps.llm.prices import configuration_fault, has_price

SHOWN = 10

register = template.Library()


@register.inclusion_tag("components/missing_prices.html", takes_context=True)
def missing_prices(context: template.Context, models: Iterable[str]) -> dict[str, Any]:
    """Names those of the models that have no price. An administrator gets links, and anyone else whom to ask."""
    if configuration_fault():
        return {}
    missing = sorted(model for model in set(models) if not has_price(model))
    if not missing:
        return {}
    return {
        "models": missing[:SHOWN],
        "more": len(missing[SHOWN:]),
        "may_enter": permissions.is_administrator(user_of(context["request"])),
        "administrators": administrators.names(),
    }
