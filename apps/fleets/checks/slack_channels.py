"""Whether what a fleet gives as a Slack channel is one.

Earlier versions stored any text. So these rules refuse only the change that brings a fault in.
"""

import re
from collections.abc import Iterator

from apps.fleets.checks.select import texts
from apps.fleets.fields import DIRECT_MESSAGES
from apps.fleets.problems import Problem
from apps.fleets.spec import FleetSpec
from apps.validation.schemas import show

_DESTINATIONS = ("alerts.*.slack", "roles.*.deliver.*.slack")
_TRIGGERS = "roles.*.triggers.*.slack"
_ID = re.compile(r"[CDGUW](?=.*\d|.{8})[A-Z0-9]{1,63}")  # a word in capitals is not one
_NAME = re.compile(r"#?[\w-]{1,80}")


def complaint(text: str, *, is_trigger: bool = False) -> str | None:
    if _ID.fullmatch(text) or (is_trigger and text == DIRECT_MESSAGES):
        return None
    return (
        "is not a Slack channel's ID or link. An ID looks like C0123456. "
        "For the link, right-click the channel in Slack and choose Copy link."
    )


def problems(spec: FleetSpec) -> Iterator[Problem]:
    return (problem for problem, _ in _faults(spec))


def new_problems(spec: FleetSpec, *earlier: FleetSpec) -> list[Problem]:
    old = {problem.message for each in earlier for problem in _refusals(each)}
    return [problem for problem in _refusals(spec) if problem.message not in old]


def _refusals(spec: FleetSpec) -> Iterator[Problem]:
    return (problem for problem, may_work in _faults(spec) if not may_work)


def _faults(spec: FleetSpec) -> Iterator[tuple[Problem, bool]]:
    """Each with whether it may work all the same: Slack posts to a public channel by name, until that changes."""
    for path, text in texts(spec.as_written(), _TRIGGERS, *_DESTINATIONS):
        is_trigger = path[-3] == "triggers"
        if fault := complaint(text, is_trigger=is_trigger):
            yield Problem(path, f"{show(text)} {fault}"), not is_trigger and bool(_NAME.fullmatch(text))
