"""The editor of one contract. Its schema is a table of fields, unless a table cannot say what it says."""

from collections.abc import Iterable, Iterator
from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.fields import Approvers, Line, Suggesting, Text, Ticks, When
from apps.backoffice.editors.parts import RowForm, Rows, Section, SectionForm
from apps.core.errors import NotFound, Refused
from apps.fleets import reader
from apps.fleets.models import Contract
from apps.fleets.problems import InvalidDefinition, Path
from apps.fleets.shorthand import compile_shorthand
from apps.fleets.spec import FleetSpec
from apps.fleets.writer import to_yaml

TYPES = ["string", "string (max 200 chars)", "integer", "number", "boolean", "date", "url", "storage-key", "enum[a, b]"]
MAX_FIELD_NAME = 200
LANGUAGES = {"schema": "fleetdash's shorthand", "json_schema": "JSON Schema"}


def flatten(shorthand: Any, name: str = "") -> Iterator[Section]:
    """One row for each field: {findings: [{domain: string}]} has `findings[].domain`."""
    if isinstance(shorthand, dict):
        for key, inner in shorthand.items():
            yield from flatten(inner, f"{name}.{key}" if name else key)
    elif isinstance(shorthand, list):
        yield from flatten(shorthand[0], f"{name}[]")
    else:
        yield {"field": name, "type": shorthand}


def place(shorthand: Section, row: Section) -> None:
    """Adds a row to the shorthand. Raises ValueError if it clashes with one that is there."""
    steps: list[Any] = []
    for part in row["field"].split("."):
        key = part.strip()
        lists = 0
        while key.endswith(("[]", "[]?")):
            key, lists = "".join(key.rsplit("[]", 1)), lists + 1
        steps += [key, *[0] * lists]
    holder: Any = shorthand
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        fresh: Any = row["type"] if following is None else [None] if following == 0 else {}
        there = holder[0] if step == 0 else holder.get(step)
        if there is None:
            holder[step] = fresh
        elif following is None or type(there) is not type(fresh):
            raise ValueError(f"{row['field']!r} clashes with a field above.")
        holder = holder[step]


class Terms(SectionForm):
    wide = ("description", "consumer", "not_before")

    description = Text(rows=1, help_text="The producer's model reads this.")
    producer = forms.ChoiceField()
    consumer = Ticks(label="Consumers", required=True)
    optional = forms.BooleanField(label="The producer may end without it", required=False)
    approval = forms.BooleanField(label="Hold each payload for a person", required=False)
    approvers = Approvers()
    not_before = When(label="Hold payloads until", never="Do not hold them")
    each = Line(label="Start a consumer for each item of", help_text="Optional. The name of a list in the payload.")
    when = Line(label="Start consumers only when", help_text="Optional. A rule such as payload.size > 500.")

    def prepare(self) -> None:
        self.offer("producer", self.role_choices())
        self.offer("consumer", self.role_choices())


class FieldRows(Rows):
    def clean(self) -> None:
        shorthand: Section = {}
        for row in self.kept():
            try:
                if not row.errors:
                    place(shorthand, row.value())
            except ValueError as error:
                row.add_error("field", str(error))

    def write(self, section: Section) -> None:
        section.pop("json_schema", None)
        super().write(section)


class FieldRow(RowForm):
    title, key, noun, rows = "Fields of the payload", "schema", "field", FieldRows
    hint = "findings[].domain is the field domain in each item of the list findings. End a name in ? if it is optional."

    field = Line(required=True, max_length=MAX_FIELD_NAME)
    type = Line(required=True, widget=Suggesting(TYPES))

    @classmethod
    def items(cls, section: Section) -> list[Section]:
        return list(flatten(section.get("schema", {})))

    @classmethod
    def stored(cls, items: list[Section]) -> Section:
        shorthand: Section = {}
        for item in items:
            place(shorthand, item)
        return shorthand

    def clean_type(self) -> str:
        try:
            compile_shorthand({"field": self.cleaned_data["type"]})
        except InvalidDefinition as error:
            raise forms.ValidationError(error.problems[0].message) from error
        return str(self.cleaned_data["type"])


class SchemaText(SectionForm):
    title = "Schema of the payload"
    wide = ("schema",)

    language = forms.ChoiceField(choices=list(LANGUAGES.items()))
    schema = Text(label="As YAML or JSON", rows=16, code=True, required=True)

    def read(self, section: Section) -> dict[str, Any]:
        key = next(key for key in LANGUAGES if key in section)
        return {"language": key, "schema": to_yaml(section[key])}

    def clean_schema(self) -> Any:
        try:
            document, problems = reader.read(self.cleaned_data["schema"])
        except Refused as error:
            raise forms.ValidationError(str(error).splitlines()) from error
        if problems:
            raise forms.ValidationError([str(problem) for problem in problems])
        return document.value

    def write(self, section: Section) -> None:
        if self.has_changed():
            for key in LANGUAGES:
                section.pop(key, None)
            section[self.cleaned_data["language"]] = self.cleaned_data["schema"]

    def field_at(self, path: Path) -> str | None:
        return "schema" if path and path[0] in LANGUAGES else None


class ContractEditor(Editor):
    def __init__(self, contract: Contract, user: User) -> None:
        super().__init__(contract.fleet, user)
        self.contract = contract

    def forms_for(self, values: Section, data: QueryDict | None) -> Iterable[type[SectionForm]]:
        is_table = _fits_a_table(values) if data is None else "schema" not in data
        return (FieldRow if is_table else SchemaText, Terms)

    def values(self, spec: FleetSpec) -> Section:
        if handoff := spec.handoff(self.contract.name):
            return handoff.as_meant()
        raise self._gone()

    def locate(self, definition: Section) -> tuple[Path, Section]:
        for index, handoff in enumerate(definition.get("handoffs", [])):
            if handoff["handoff"] == self.contract.name:
                return ("handoffs", index), handoff
        raise self._gone()

    def _gone(self) -> NotFound:
        return NotFound(f"The contract {self.contract} is no longer part of the fleet.")


def _fits_a_table(values: Section) -> bool:
    try:
        return "schema" in values and FieldRow.stored(FieldRow.items(values)) == values["schema"]
    except ValueError:
        return False
