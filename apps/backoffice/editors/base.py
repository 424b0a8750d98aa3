"""An editor: forms over one part of a fleet's definition, saved through the same validation as a fleet file."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

from django.core import signing
from django.core.exceptions import BadRequest
from django.http import QueryDict

from apps.accounts.audit import Actor
from apps.accounts.models import AuditEntry, User
from apps.backoffice.editors.overlay import laid_over
from apps.backoffice.editors.parts import RowForm, Rows, Section, SectionForm
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import NotFound, Refused
from apps.core.text import storable
from apps.fleets import definitions
from apps.fleets.changes import Change, between
from apps.fleets.definitions import Applied, InvalidDefinition, Problem
from apps.fleets.merge import same
from apps.fleets.models import Fleet
from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec

MAX_NOTE = 500
EDITS_LOOKED_AT = 20


@dataclass(frozen=True)
class OtherEdit:
    """What was saved while a form was open."""

    entries: list[AuditEntry]
    changes: list[Change]


class Stale(Exception):
    pass


class Editor:
    """A form carries the values that it was opened with. They tell what its user changed, and whether it is stale."""

    layout: ClassVar[tuple[type[SectionForm], ...]]

    def __init__(self, fleet: Fleet, user: User) -> None:
        self.fleet, self.user = fleet, user
        self.problems: list[str] = []
        self.other_edit: OtherEdit | None = None
        self.note = ""
        self.is_resumed = False  # whether it only shows what was typed before a sign-in
        self.is_ahead = False  # whether it opens with something that is not saved

    def values(self, spec: FleetSpec) -> Section:
        """Everything that this editor can change, with the defaults filled in."""
        raise NotImplementedError

    def locate(self, definition: Section) -> tuple[Path, Section]:
        return (), definition

    def finish(self, definition: Section, section: Section) -> None:
        """What follows elsewhere in the definition from what the forms wrote."""

    def in_section(self, path: Path) -> Path:
        """A path within the located part, as the forms know it."""
        return path

    def check(self, before: FleetSpec, after: FleetSpec) -> Iterable[Problem]:
        """What this user may not change."""
        return ()

    def open(self, start: Section | None = None, *, base: Section | None = None, at: datetime | None = None) -> Self:
        """`start` is what the fields show, where that is not the saved definition: a draft, or an old version."""
        self.base, self.opened_at = base or self.values(self.fleet.spec), at or clock.now()
        self.is_ahead = start is not None
        return self._build(None, start or self.base)

    def bind(self, data: QueryDict) -> Self:
        try:
            self.base, opened_at = signing.loads(data.get("opened_with", ""), salt=self._salt)
        except signing.BadSignature as error:
            raise BadRequest("This form was not opened here. Load the page again.") from error
        self.opened_at = datetime.fromisoformat(opened_at)
        self.note = storable(data.get("note", "")).strip()
        self.is_resumed = "resume" in data
        return self._build(data, self.base)

    @property
    def opened_with(self) -> str:
        return signing.dumps([self.base, self.opened_at.isoformat()], salt=self._salt, compress=True)

    @property
    def has_errors(self) -> bool:
        return bool(self.problems) or any(part.is_bound and not part.is_valid() for part in self.parts)

    def save(self, *, dry_run: bool = False) -> Applied | None:
        """None when it was refused; the forms then say why, and hold what was typed."""
        if len(self.note) > MAX_NOTE:
            self.problems.append(f"The note is longer than {MAX_NOTE} characters.")
        if self.has_errors or self.is_resumed:
            return None
        try:
            with write_transaction():
                actor = Actor.of(self.user)
                applied = definitions.edit(self.fleet, self._change, actor=actor, note=self.note, dry_run=dry_run)
                if problems := list(self.check(self._before, applied.fleet.spec)):
                    raise InvalidDefinition(problems)
        except Stale:
            self._reopen()
        except InvalidDefinition as error:
            self.problems += [str(problem) for problem in error.problems if not self._blame(problem)]
        except NotFound:
            raise
        except Refused as error:
            self.problems.append(str(error))
        else:
            return applied
        return None

    def forms_for(self, values: Section, data: QueryDict | None) -> Iterable[type[SectionForm]]:
        return self.layout

    @property
    def _salt(self) -> str:
        return f"editor {type(self).__name__} {self.fleet.pk}"

    def _build(self, data: QueryDict | None, values: Section) -> Self:
        spec, self.data = self.fleet.spec, data
        self.parts: list[SectionForm | Rows] = [
            Rows.of(form, data, spec=spec, initial=values)
            if issubclass(form, RowForm)
            else form(data, spec=spec, initial=values)
            for form in self.forms_for(values, data)
        ]
        return self

    def _change(self, definition: Section) -> None:
        self._before = FleetSpec.model_validate(copy.deepcopy(definition))
        self._path, section = self.locate(definition)
        if not same(self.values(self._before), self.base):
            raise Stale
        for part in self.parts:
            part.write(section)
        self.finish(definition, section)

    def _blame(self, problem: Problem) -> bool:
        depth = len(self._path)
        is_here = problem.path[:depth] == self._path
        path = self.in_section(problem.path[depth:])
        return is_here and any(part.blame(path, problem.message) for part in self.parts)

    def _reopen(self) -> None:
        """On the newest definition, with this user's changes laid over it."""
        self.fleet.refresh_from_db()
        newest, mine = self.values(self.fleet.spec), copy.deepcopy(self.base)
        for part in self.parts:
            part.write(mine)
        self.other_edit = OtherEdit(self._edits_since(), between(self.base, newest))
        self.open(laid_over(newest, self.base, mine))

    def _edits_since(self) -> list[AuditEntry]:
        edits = AuditEntry.objects.filter(
            fleet=self.fleet.slug, action__in=("fleet.edit", "fleet.apply"), at__gte=self.opened_at
        )
        return [
            entry
            for entry in edits.order_by("-at")[:EDITS_LOOKED_AT]
            if not same(self._values_in(entry.before), self._values_in(entry.after))
        ]

    def _values_in(self, definition: Section | None) -> Section | None:
        try:
            return self.values(FleetSpec.model_validate(definition)) if definition else None
        except NotFound:
            return None
