"""The forms that correct a call or a payload: a field for each of its values, or the whole as JSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from apps.core.errors import Invalid
from apps.core.text import as_text, clip, storable
from apps.validation import schemas

MAX_FIELDS = 400  # with their Remove boxes, they stay below the 1,000 that Django takes in a request

Path = tuple[str | int, ...]
Schema = dict[str, Any]
_ABSENT: Any = object()


@dataclass(frozen=True)
class Value:
    path: Path
    value: Any
    schema: Schema
    is_optional: bool


@dataclass
class Group:
    """The payload's own fields, or one item of a list."""

    title: str = ""
    fields: list[forms.BoundField] = field(default_factory=list)
    remove: forms.BoundField | None = None


class JsonForm(forms.Form):
    json = forms.JSONField(label="The whole input", widget=forms.Textarea({"rows": 20, "class": "mono"}))

    def __init__(self, data: QueryDict | None, input: Any) -> None:
        super().__init__(data, initial={"json": input})
        self.fields["json"].encoder = _Readable  # type: ignore[attr-defined]

    @property
    def corrected(self) -> Any:
        return self.cleaned_data["json"]


class _Readable(json.JSONEncoder):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.indent = 2


class FieldsForm(forms.Form):
    """Fields are named by their position, since an input's own names may hold anything."""

    def __init__(self, data: QueryDict | None, input: Any, schema: Schema, *, start: str = "") -> None:
        """`start` is JSON that was typed in the other form, and takes the input's place."""
        super().__init__(data)
        self.start = start
        input = _read_start(start, schema) if start else input
        self.input, self.schema = input, schema
        self.values = {f"value{number}": value for number, value in enumerate(_values(input, schema))}
        items = dict.fromkeys(item for value in self.values.values() if (item := _item_of(value.path)))
        self.removals = {f"remove{number}": item for number, item in enumerate(items)}
        self.fields |= {name: ValueField(value) for name, value in self.values.items()}
        self.fields |= {name: forms.BooleanField(label=_("Remove"), required=False) for name in self.removals}

    @staticmethod
    def fits(input: Any, schema: Schema) -> bool:
        return 0 < len(list(islice(_values(input, schema), MAX_FIELDS + 1))) <= MAX_FIELDS

    @property
    def groups(self) -> list[Group]:
        groups: dict[Path, Group] = {(): Group()}
        groups |= {item: Group(_label(item), remove=self[name]) for name, item in self.removals.items()}
        for name, value in self.values.items():
            groups[_item_of(value.path)].fields.append(self[name])
        return [group for group in groups.values() if group.fields]

    @property
    def is_readable(self) -> bool:
        """Whether each value could be read, even if the schema refuses it."""
        return self.is_valid() or hasattr(self, "corrected")

    def clean(self) -> None:
        if self.errors:
            return
        self._typed = {
            self.values[name].path: self.cleaned_data[name] for name in self.changed_data if name in self.values
        }
        self._removed = {item for name, item in self.removals.items() if self.cleaned_data[name]}
        self._origins: dict[str, Path] = {}
        self.corrected = self._rebuilt(self.input, (), ())
        names = {value.path: name for name, value in self.values.items()}
        for violation in schemas.violations(self.schema, self.corrected):
            if name := names.get(self._origins.get(violation.field, ())):
                self.add_error(name, violation.message)

    def _rebuilt(self, value: Any, path: Path, new_path: Path) -> Any:
        """What was not typed stays exactly as it was. An item's place moves up when one before it is removed."""
        self._origins[schemas.field_name(new_path)] = path
        if path in self._typed:
            return self._typed[path]
        if isinstance(value, list):
            kept = [index for index in range(len(value)) if (*path, index) not in self._removed]
            return [self._rebuilt(value[old], (*path, old), (*new_path, new)) for new, old in enumerate(kept)]
        if isinstance(value, dict):
            names = [*value, *(typed[-1] for typed in self._typed if typed[:-1] == path)]
            fields = {name: self._rebuilt(value.get(name), (*path, name), (*new_path, name)) for name in names}
            return {name: each for name, each in fields.items() if each is not _ABSENT}
        return value


class ValueField(forms.Field):
    """Text where text is meant. Anything else is typed as JSON spells it."""

    def __init__(self, value: Value) -> None:
        self.value = value
        kind = value.schema.get("type")
        self.is_text = isinstance(value.value, str) or (value.value is _ABSENT and kind == "string")
        shown = "" if value.value is _ABSENT else storable(as_text(value.value))
        options = value.schema.get("enum") or (
            [True, False] if kind == "boolean" or isinstance(value.value, bool) else []
        )
        self.options = {as_text(option): option for option in options}
        widget: forms.Widget = forms.TextInput()
        if self.options:
            widget = forms.Select(choices=[(text, text) for text in [""] * value.is_optional + [*self.options]])
        elif len(shown) > 60 or "\n" in shown or "\r" in shown:
            widget = forms.Textarea({"rows": 3})
        label = _label(value.path[len(_item_of(value.path)) :]) or _("Value")
        if value.is_optional:
            label = _("{label} (optional)").format(label=label)
        super().__init__(label=label, initial=shown, required=False, widget=widget)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return data is not None and _lines(initial) != _lines(data)

    def to_python(self, typed: Any) -> Any:
        if not self.has_changed(self.initial, typed):
            return self.value.value
        if not typed.strip() and self.value.is_optional:
            return _ABSENT
        if typed in self.options:
            return self.options[typed]
        if self.is_text:
            return _lines(typed)
        try:
            return json.loads(typed)
        except (ValueError, RecursionError):
            raise forms.ValidationError(self._advice) from None

    @property
    def _advice(self) -> str:
        if self.value.schema.get("type") in ("number", "integer") or isinstance(self.value.value, int | float):
            return _("Write a number, such as 1299.5.")
        return _('Write it as JSON, such as 12, true, null, "text" or ["a", "b"].')


def _read_start(text: str, schema: Schema) -> Any:
    with suppress(ValueError, RecursionError):
        if FieldsForm.fits(input := json.loads(text), schema):
            return input
    raise Invalid(_("This cannot be shown as fields. Go on with it as JSON."))


def _values(value: Any, schema: Any, path: Path = (), *, is_optional: bool = False) -> Iterator[Value]:
    """Each single value, and each field that the schema knows and the input leaves out."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict) and (value or not path or schema.get("properties")):
        known = schema.get("properties", {})
        for name in value | known:
            is_optional = name in known and name not in schema.get("required", [])
            yield from _values(value.get(name, _ABSENT), known.get(name), (*path, name), is_optional=is_optional)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _values(item, schema.get("items"), (*path, index))
    else:
        yield Value(path, value, schema, is_optional)


def _item_of(path: Path) -> Path:
    """The innermost item of a list that it lies in."""
    ends = [depth for depth, step in enumerate(path, 1) if isinstance(step, int)]
    return path[: max(ends, default=0)]


def _label(path: Path) -> str:
    return storable(" › ".join(str(step + 1) if isinstance(step, int) else clip(step, 80) for step in path))


def _lines(text: str) -> str:
    """Browsers send CRLF, which is no edit."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
