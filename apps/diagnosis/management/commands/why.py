import json
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder
from django.utils.translation import gettext as _

from apps.core.errors import Invalid, NotFound
from apps.diagnosis.explain import Diagnosis, answer, explain_run
from apps.diagnosis.serializers import serialize
from apps.fleets.lookup import fleet_named
from apps.fleets.models import Fleet
from apps.runs.models import Run
from apps.startup.commands import FleetdashCommand


class Command(FleetdashCommand):
    help = "Explains an outcome, a role or a run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("fleet", metavar="FLEET")
        parser.add_argument("question", nargs="*", help="names an outcome or a role; default: the worst outcome")
        parser.add_argument("--run", metavar="ID", help="explain this run; the start of its id is enough")
        parser.add_argument("--json", action="store_true", help="print the diagnosis as the API does")

    def handle(self, *, question: list[str], run: str | None, **options: Any) -> None:
        fleet = fleet_named(options["fleet"])
        diagnosis = explain_run(_run(fleet, run)) if run else answer(fleet, " ".join(question))
        if options["json"]:
            self.stdout.write(json.dumps(serialize(diagnosis), cls=DjangoJSONEncoder, indent=2, ensure_ascii=False))
        else:
            # Errors quote pages and models, whose control characters must not reach the terminal.
            for line in _lines(diagnosis):
                self.stdout.write("".join(char if char.isprintable() else " " for char in line))


def _run(fleet: Fleet, run_id: str) -> Run:
    """Pages show only the start of an id, so that is enough."""
    digits = run_id.replace("-", "")
    try:
        runs = fleet.runs.filter(id__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
    except ValueError:
        raise Invalid(_("{id!r} is not a run's id.").format(id=run_id)) from None
    try:
        return runs.get()
    except Run.DoesNotExist:
        raise NotFound(_("{fleet} has no run {id}.").format(fleet=fleet, id=run_id)) from None
    except Run.MultipleObjectsReturned:
        raise Invalid(_("Several runs' ids begin with {id!r}. Give more of it.").format(id=run_id)) from None


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    yield diagnosis.summary
    sections = {
        _("What happened"): list(_steps(diagnosis)),
        _("Since the last good run"): [f"- {it.what}: {it.before} → {it.now}" for it in diagnosis.changes],
        _("Did no harm"): [f"- {cause.text}" for cause in diagnosis.incidental],
        _("Dismissed"): [f"- {cause.text}" for cause, _dismissal in diagnosis.dismissed],
        _("Ruled out"): [f"- {note}" for note in diagnosis.ruled_out],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))


def _steps(diagnosis: Diagnosis) -> Iterator[str]:
    for number, step in enumerate(diagnosis.steps, 1):
        yield f"{number}. {step.text}"
        if cause := step.cause:
            where = _("{code}, run {id}").format(code=cause.code, id=cause.run.id) if cause.run else cause.code
            yield "   " + (_("Suspect: {cause}") if cause.suspect else _("Cause: {cause}")).format(cause=where)
            yield "   " + _("Fix: {fix}").format(fix=cause.fix)
