"""A tool and a hook for a shop's support desk."""

from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from fleetdash.extend import Ruling, ToolFailure, ToolUse, hook, tool

RETURN_DAYS = {"standard": 14, "plus": 60}
COUNTRIES = {"AT", "CH", "DE"}


@tool(idempotent=True)
def return_deadline(
    delivered: date,
    country: Annotated[str, Field(description="Two letters, such as CH.")],
    plan: Literal["standard", "plus"] = "standard",
) -> dict[str, date]:
    """The last day on which an order can be sent back."""
    if country.upper() not in COUNTRIES:
        raise ToolFailure(f"The shop does not deliver to {country}.")
    last_day = delivered + timedelta(days=RETURN_DAYS[plan])
    while last_day.weekday() > 4:
        last_day += timedelta(days=1)
    return {"last_day": last_day}


@hook
def confirm_plus_plan(use: ToolUse) -> Ruling | None:
    """A customer's word is not enough for the longer period."""
    if use.input.get("plan") == "plus":
        return Ruling("ask", "Is this customer really on the Plus plan?")
    return None
