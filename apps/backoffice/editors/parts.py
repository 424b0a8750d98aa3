"""The pieces of an editor: a form for some keys of a mapping, and rows for the items of a list.

A field is named after its key in the fleet file (`limits__queue_timeout` for a nested one), so a problem that the
validation finds at a path can be shown at its field.
"""

from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec

Section = dict[str, Any]


def is_empty(value: Any) -> bool:
    return value is None or value is False or value in ("", [], {})


class SectionForm(forms.Form):
    title: ClassVar[str] = ""
    hint: ClassVar[str] = ""
    folded: ClassVar[bool] = False
    wide: ClassVar[tuple[str, ...]] = ()  # the fields that take a whole line
    template: ClassVar[str] = ""  # in place of the usual layout of its fields or rows

    def __init__(self, *args: Any, spec: FleetSpec, initial: Section | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.spec, self.section = spec, initial or {}
        self.initial = self.read(self.section) if self.section else {}
        self.prepare()

    def prepare(self) -> None:
        """Fills in the choices that depend on the fleet."""

    def offer(self, name: str, choices: dict[str, str]) -> None:
        """What was chosen before stays a choice: the validation says better than a form why it no longer fits."""
        before = self.initial.get(name) or []
        kept = {value: value for value in ([before] if isinstance(before, str) else before) if value not in choices}
        self.fields[name].choices = list((choices | kept).items())  # type: ignore[attr-defined]

    def role_choices(self) -> dict[str, str]:
        return {name: name for name in self.spec.roles}

    def read(self, section: Section) -> dict[str, Any]:
        values = {}
        for name in self.fields:
            outer, _, inner = name.partition("__")
            values[name] = section.get(outer, {}).get(inner) if inner else section.get(outer)
        return values

    def write(self, section: Section) -> None:
        """Only what was changed, so that everything else stays as its author spelled it."""
        for name in self.changed_data:
            outer, _, inner = name.partition("__")
            holder = section.setdefault(outer, {}) if inner else section
            holder[inner or outer] = self.cleaned_data[name]
            if is_empty(self.cleaned_data[name]):
                del holder[inner or outer]

    def field_at(self, path: Path) -> str | None:
        names = ("__".join(map(str, path[:depth])) for depth in (2, 1))
        return next((name for name in names if name in self.fields), None)

    def blame(self, path: Path, message: str) -> bool:
        if name := self.field_at(path):
            self.add_error(name, message)
        return name is not None

    def faults(self) -> list[str]:
        """For showing them away from their fields."""
        labels = {bound.name: f"{bound.label}: " for bound in self}
        return [f"{labels.get(name, '')}{error}" for name, errors in self.errors.items() for error in errors]


class RowForm(SectionForm):
    """One item of the list at `key`. With `named`, the list is a mapping, and the field `name` holds the item's key."""

    key: ClassVar[str]
    noun: ClassVar[str]
    named: ClassVar[bool] = False
    starts_with_one: ClassVar[bool] = False
    rows: ClassVar["type[Rows] | None"] = None  # for rules about several rows together

    @classmethod
    def owns(cls, item: Section) -> bool:
        return True

    @classmethod
    def items(cls, section: Section) -> list[Section]:
        if cls.named:
            return [{"name": name, **item} for name, item in section.get(cls.key, {}).items()]
        return list(section.get(cls.key, []))

    @classmethod
    def stored(cls, items: list[Section]) -> Any:
        return {item["name"]: _without(item, "name") for item in items} if cls.named else items

    def item(self) -> Section:
        """The row as a fleet file would have it."""
        return _without(self.cleaned_data, forms.formsets.DELETION_FIELD_NAME)

    def value(self) -> Section:
        return self.item() if self.has_changed() else self.section


class Rows(forms.BaseFormSet):
    form: type[RowForm]
    values: Section
    is_rows = True

    @classmethod
    def of(cls, row: type[RowForm], data: QueryDict | None, *, spec: FleetSpec, initial: Section) -> "Rows":
        mine = [item for item in row.items(initial) if row.owns(item)]
        blank = int(row.starts_with_one and not mine)
        formset: Any = forms.formset_factory(row, formset=row.rows or cls, extra=blank, can_delete=True)
        rows: Rows = formset(data, initial=mine, prefix=row.noun.replace(" ", "_"), form_kwargs={"spec": spec})
        rows.values = initial
        return rows

    def add_fields(self, form: RowForm, index: int | None) -> None:
        super().add_fields(form, index)
        form.fields[forms.formsets.DELETION_FIELD_NAME].label = "Remove"

    def clean(self) -> None:
        if self.form.named:
            seen = set()
            for row in (row for row in self.kept() if not row.errors):
                if (name := row.value()["name"]) in seen:
                    row.add_error("name", f"{name!r} is there twice.")
                seen.add(name)

    def is_valid(self) -> bool:
        return super().is_valid() and not any(row.errors for row in self.kept())

    def faults(self) -> list[str]:
        return [*map(str, self.non_form_errors()), *(fault for row in self.kept() for fault in row.faults())]

    def write(self, section: Section) -> None:
        typed = [(row.value(), row) for row in self.kept()]
        self._section, self._written = section, [(_pruned(item), row) for item, row in typed]
        if [item for item, _ in typed] != (self.initial or []):
            others = [item for item in self.form.items(section) if not self.form.owns(item)]
            section[self.form.key] = self.form.stored([*others, *(item for item, _ in self._written)])
            if not section[self.form.key]:
                del section[self.form.key]

    def blame(self, path: Path, message: str) -> bool:
        row = self._row_at(path[1]) if path[:1] == (self.form.key,) and len(path) > 1 else None
        if row and not row.blame(path[2:], message):
            row.add_error("name" if self.form.named else None, message if self.form.named else f"This one {message}")
        return row is not None

    def _row_at(self, place: str | int) -> RowForm | None:
        if isinstance(place, int):  # other rows may share the list, so the place is looked up, not counted
            return next((row for item, row in self._written if item is self._section[self.form.key][place]), None)
        return next((row for item, row in self._written if item.get("name") == place), None)

    def kept(self) -> list[RowForm]:
        rows = [row for row in self.forms if not self._should_delete_form(row)]  # type: ignore[attr-defined]
        return [row for row in rows if row.section or row.has_changed()]


def _without(item: Section, key: str) -> Section:
    return {name: value for name, value in item.items() if name != key}


def _pruned(item: Section) -> Section:
    return {key: value for key, value in item.items() if not is_empty(value)}
