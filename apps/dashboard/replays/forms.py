"""The forms of What if, one for each thing that it can change, and of Keep as a test."""

import json
from collections.abc import Sequence
from typing import Any

import yaml
from django import forms
from django.utils.translation import gettext_lazy as _

from apps.core.text import as_text
from apps.fleets import reader
from apps.fleets.problems import InvalidDefinition
from apps.fleets.spec import HandoffSpec, RoleSpec
from apps.replay.changes import OtherResult
from apps.replay.models import MAX_NAME_LENGTH


class Lines(forms.CharField):
    def __init__(self, *, rows: int, mono: bool = False, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows, "class": "mono" if mono else ""}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")  # as a browser sends them


class ChangeForm(forms.Form):
    @property
    def is_edited(self) -> bool:
        """Whether it was sent with anything other than what it was opened with."""
        sent = {name: self.data[name] for name in self.fields if name in self.data}
        return any(text.strip().splitlines() != self.initial[name].strip().splitlines() for name, text in sent.items())


class RoleForm(ChangeForm):
    prompt = Lines(rows=12, label=_("Prompt"), strip=False)
    model = forms.CharField(widget=forms.HiddenInput)  # the page shows it as a table of prices

    def __init__(self, data: Any, name: str, spec: RoleSpec, start_with: RoleSpec) -> None:
        super().__init__(data, initial={"prompt": start_with.prompt, "model": start_with.model})
        self.name, self.spec = name, spec

    def changes(self) -> dict[str, Any]:
        changed = {
            key: value for key, value in self.cleaned_data.items() if value.strip() != getattr(self.spec, key).strip()
        }
        return {"roles": {self.name: changed}} if changed else {}


class ContractForm(ChangeForm):
    schema = Lines(rows=12, mono=True, label=_("Schema"), help_text=_("As in the fleet file."))

    def __init__(self, data: Any, spec: HandoffSpec, start_with: HandoffSpec) -> None:
        self.spec, self.key = spec, "schema" if spec.json_schema is None else "json_schema"
        written = start_with.as_written().get(self.key) or {}
        super().__init__(data, initial={"schema": yaml.safe_dump(written, sort_keys=False, allow_unicode=True)})

    def clean_schema(self) -> Any:
        try:
            document, problems = reader.read(self.cleaned_data["schema"])
        except InvalidDefinition as error:
            raise forms.ValidationError(str(error)) from None
        if problems:
            raise forms.ValidationError([str(problem) for problem in problems])
        return document.value

    def changes(self) -> dict[str, Any]:
        schema = self.cleaned_data["schema"]
        if schema == self.spec.as_written().get(self.key):
            return {}
        return {"handoffs": {self.spec.handoff: {self.key: schema}}}


class ResultForm(ChangeForm):
    result = Lines(rows=14, mono=True, label=_("Result"), help_text=_("What the model is told that the call gave."))

    def __init__(self, data: Any, span_id: str, recorded: str, start_with: Any) -> None:
        super().__init__(data, initial={"result": as_text(start_with)})
        self.span_id, self.recorded = span_id, recorded

    def changes(self) -> dict[str, Any]:
        text = self.cleaned_data["result"]
        if text == self.recorded.replace("\r\n", "\n").strip():
            return {}
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        return {"results": {self.span_id: OtherResult(text, value)}}


class CaseForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=MAX_NAME_LENGTH)
    role = forms.ChoiceField(label=_("Whose answer"))
    contains = Lines(rows=2, required=False, label=_("Contains"), help_text=_("One phrase on each line. Case matters."))
    does_not_contain = Lines(rows=2, required=False, label=_("Does not contain"))
    sourced = forms.BooleanField(required=False, label=_("Every figure has a source"))
    rubric = Lines(
        rows=2, required=False, label=_("Rubric"), help_text=_("A model judges the answer by it, at a small cost.")
    )
    check = forms.CharField(
        required=False, label=_("Check"), help_text=_("For engineers: an expression, such as size(output) < 3000.")
    )

    def __init__(self, data: Any, roles: Sequence[str], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.fields["role"].choices = [(name, name) for name in roles]  # type: ignore[attr-defined]

    def expect(self) -> dict[str, Any]:
        given = {key: self.cleaned_data[key] for key in ("sourced", "rubric", "check")}
        for key in ("contains", "does_not_contain"):
            given[key] = [line.strip() for line in self.cleaned_data[key].splitlines() if line.strip()]
        written = {key: value for key, value in given.items() if value}
        return {self.cleaned_data["role"]: written} if written else {}
