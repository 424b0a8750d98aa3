"""The fields of a payload or of a tool's input: as rows, unless rows cannot say what the schema says."""

import json
from functools import cached_property
from typing import Any, ClassVar

from django import forms

from apps.backoffice.editors.fields import Line, Text
from apps.backoffice.editors.parts import RowForm, Rows, Section, SectionForm
from apps.core.errors import Refused
from apps.fleets import reader
from apps.fleets.problems import InvalidDefinition, Path
from apps.fleets.shorthand import compile_shorthand
from apps.fleets.writer import to_yaml

MAX_FIELD_NAME = 200
DEEPEST = 10  # records within records
RECORD, RECORDS, SHORT_TEXT, CHOICE = "record", "records", "short", "enum"
TYPES = {
    "string": "Text",
    SHORT_TEXT: "Text of limited length",
    CHOICE: "One of a few choices",
    "integer": "Whole number",
    "number": "Number",
    "boolean": "Yes or no",
    "date": "Date",
    "url": "Web address",
    "storage-key": "Key of a memory entry",
    RECORDS: "List of records",
    RECORD: "One record",
}


def fits_rows(shorthand: Any, depth: int = 0) -> bool:
    if isinstance(shorthand, list):
        return len(shorthand) == 1 and not isinstance(shorthand[0], list) and fits_rows(shorthand[0], depth)
    if isinstance(shorthand, dict):
        return depth <= DEEPEST and all(fits_rows(inner, depth + 1) for inner in shorthand.values())
    return True


def _add_items(shorthand: Section, parent: int | None, items: list[Section]) -> None:
    for key, written in shorthand.items():
        is_list = isinstance(written, list)
        inner = written[0] if is_list else written
        item = {"name": key.removesuffix("?").strip(), "optional": key.endswith("?"), "parent": parent}
        if isinstance(inner, dict):
            items.append(item | {"type": RECORDS if is_list else RECORD})
            _add_items(inner, len(items) - 1, items)
        else:
            items.append(item | _type_of(inner) | {"is_list": is_list, "written": inner})


def _type_of(written: str) -> Section:
    compiled = compile_shorthand({"field": written})["properties"]["field"]
    if "maxLength" in compiled:
        return {"type": SHORT_TEXT, "limit": compiled["maxLength"]}
    if "enum" in compiled:
        return {"type": CHOICE, "choices": written.partition("[")[2].rpartition("]")[0]}
    return {"type": written.strip()}


class FieldRows(Rows):
    """Each row names the record that it is a field of, by the number of an earlier row."""

    forms: list["FieldRow"]

    @cached_property
    def top(self) -> list["FieldRow"]:
        """The rows at the top, each with its `inner` rows."""
        top = []
        for number, row in enumerate(self.forms):
            row.number, parent = number, str(row["parent"].value())
            holder = self.forms[int(parent)] if parent in map(str, range(number)) else None
            if holder and holder.depth < DEEPEST:
                row.holder, row.depth = holder, holder.depth + 1
                holder.inner.append(row)
            else:
                top.append(row)
        return top

    def clean(self) -> None:
        kept = self.kept()
        for rows in (self.top, *(row.inner for row in self.forms)):
            seen = set()
            for row in (row for row in rows if row in kept and not row.errors):
                if (name := row.cleaned_data["name"]) in seen:
                    row.add_error("name", f"{name!r} is there twice.")
                elif row.is_record and "type" in row.changed_data and not any(each in kept for each in row.inner):
                    row.add_error("type", "Add the fields that each record has.")
                seen.add(name)

    def write(self, section: Section) -> None:
        key, shorthand = self.form.key, self._shorthand(self.top, self.kept())
        if json.dumps(shorthand) != json.dumps(self.values.get(key, {})):  # in their order
            section.pop("json_schema", None)
            section[key] = shorthand

    def blame(self, path: Path, message: str) -> bool:
        return False  # each row has checked itself

    def _shorthand(self, rows: list["FieldRow"], kept: list[RowForm]) -> Section:
        shorthand: Section = {}
        for row in (row for row in rows if row in kept):
            inner = self._shorthand(row.inner, kept) if row.is_record else row.plain_type
            key = row.cleaned_data["name"] + ("?" if row.cleaned_data["optional"] else "")
            shorthand[key] = [inner] if row.holds_a_list else inner
        return shorthand

    def _should_delete_form(self, row: "FieldRow") -> bool:
        """Also with its record, or when that has become something else: the page hides it then."""
        holder = row.holder if self.top else None
        if holder and (not holder.is_record or self._should_delete_form(holder)):
            return True
        return bool(row.cleaned_data.get(forms.formsets.DELETION_FIELD_NAME))


class FieldRow(RowForm):
    noun, rows = "field", FieldRows
    template = "backoffice/admin/schema_rows.html"

    name = Line(required=True, max_length=MAX_FIELD_NAME)
    type = forms.ChoiceField(choices=list(TYPES.items()), initial="string")
    limit = forms.IntegerField(label="Most characters", required=False, min_value=1, max_value=10**8)
    choices = Line(label="Choices, with commas", example="small, medium, large")
    is_list = forms.BooleanField(label="A list of these", required=False)
    optional = forms.BooleanField(label="May be left out", required=False)
    parent = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def prepare(self) -> None:
        self.number: int | str = "__prefix__"
        self.holder: FieldRow | None = None
        self.inner: list[FieldRow] = []
        self.depth = 0

    @classmethod
    def items(cls, section: Section) -> list[Section]:
        items: list[Section] = []
        _add_items(section.get(cls.key, {}), None, items)
        return items

    @property
    def is_record(self) -> bool:
        return self["type"].value() in (RECORD, RECORDS)

    @property
    def holds_a_list(self) -> bool:
        return self["type"].value() == RECORDS if self.is_record else bool(self["is_list"].value())

    @property
    def plain_type(self) -> str:
        typed = self.cleaned_data
        if "written" in self.section and not {"type", "limit", "choices"} & set(self.changed_data):
            return str(self.section["written"])
        spelled = {SHORT_TEXT: f"string (max {typed['limit']} chars)", CHOICE: f"enum[{typed['choices']}]"}
        return str(spelled.get(typed["type"], typed["type"]))

    def has_changed(self) -> bool:
        return bool(set(self.changed_data) - {"parent"})

    def clean_name(self) -> str:
        if self.cleaned_data["name"].endswith("?"):
            raise forms.ValidationError("A name cannot end in a question mark.")
        return str(self.cleaned_data["name"])

    def clean(self) -> None:
        if self.errors or self.is_record:
            return None
        if self.cleaned_data["type"] == SHORT_TEXT and not self.cleaned_data["limit"]:
            return self.add_error("limit", "Enter a number.")
        try:
            compile_shorthand({"field": self.plain_type})
        except InvalidDefinition:
            self.add_error("choices", "Enter at least one choice.")


class SchemaText(SectionForm):
    key: ClassVar[str]
    wide = ("schema",)

    language = forms.ChoiceField()
    schema = Text(label="As YAML or JSON", rows=16, code=True, required=True)

    def prepare(self) -> None:
        self.offer("language", self._languages)

    def read(self, section: Section) -> dict[str, Any]:
        key = "json_schema" if "json_schema" in section else self.key
        return super().read(section) | {"language": key, "schema": to_yaml(section.get(key, {}))}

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
            for key in self._languages:
                section.pop(key, None)
            section[self.cleaned_data["language"]] = self.cleaned_data["schema"]

    def field_at(self, path: Path) -> str | None:
        return "schema" if path and path[0] in self._languages else None

    @property
    def _languages(self) -> dict[str, str]:
        return {self.key: "fleetdash's shorthand", "json_schema": "JSON Schema"}


def is_shown_as_rows(values: Section, data: Any, key: str) -> bool:
    """A form that is sent stays as it was opened."""
    if data is not None:
        return "schema" not in data
    return "json_schema" not in values and fits_rows(values.get(key, {}))
