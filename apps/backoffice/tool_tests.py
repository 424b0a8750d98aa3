"""“Try this call”: an owner calls a tool as it is typed, outside any run, so no hook applies."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.agents import toolbox
from apps.agents.schemas.structure import UNIONS, Schema, applying
from apps.agents.schemas.translation import translate
from apps.agents.tools.base import Offer, ToolError
from apps.agents.tools.http import HttpTool
from apps.agents.tools.listing import UnavailableTool
from apps.agents.tools.service import ServiceTool
from apps.core.db import release_connection, write_transaction
from apps.core.errors import Invalid
from apps.core.text import as_text, digest, storable
from apps.fleets.models import Fleet
from apps.fleets.spec import ToolSpec
from apps.privacy.secrets import mask
from apps.validation.schemas import violations

MAX_SECONDS = 30  # it holds one of the web server's threads
DEEPEST = 3  # a record further in is typed as JSON


@dataclass
class ToolTest:
    tool: ServiceTool
    choices: list[str]
    form: "InputForm"
    shown: str  # a digest of the call that the page is about to show
    is_changed: bool  # since the page that asked to send it
    was_sent: bool = False
    reply: Any = None
    has_more: bool = False
    errors: list[str] = field(default_factory=list)


def run(fleet: Fleet, name: str, spec: ToolSpec, data: QueryDict, *, actor: Actor) -> ToolTest:
    """Sends nothing but the call that the page has shown, and has warned of if it may change something."""
    spec = spec.model_copy(update={"timeout": min(spec.timeout, timedelta(seconds=MAX_SECONDS))})
    secrets = fleet.load_secrets()
    release_connection()
    if spec.http:
        offers = [HttpTool.offer_for(name, spec)]
    else:
        offers = toolbox.LISTINGS.kind_of(spec).offers_for(name, spec, [name], secrets)
    tool = _chosen(offers, data.get("try-tool", ""))
    shown = digest(tool.offer.config, tool.schema)
    form = InputForm(data if data.get("shown_fields") == digest(tool.schema) else None, tool.schema)
    test = ToolTest(
        tool, [offer.name for offer in offers], form, shown, is_changed="send" in data and data.get("shown") != shown
    )
    if "send" not in data or test.is_changed or not form.is_valid():
        return test
    if broken := violations(tool.schema, form.input):
        test.errors = [str(violation) for violation in broken]
        return test
    with write_transaction():
        audit.record(actor, "tool.try", fleet=fleet.slug, subject=tool.offer.name)
    release_connection()
    test.was_sent = True
    try:
        reply = tool.send(form.input, secrets, uuid.uuid4().hex)
    except ToolError as error:
        test.errors = [mask(storable(str(error)))]
    else:
        test.reply, test.has_more = mask(storable(reply.value)), bool(reply.note)
    return test


def _chosen(offers: list[Offer], name: str) -> ServiceTool:
    usable = [offer for offer in offers if offer.kind != UnavailableTool.kind]
    if not usable:
        raise Invalid("\n".join(offer.config["problem"] for offer in offers) or "It has no tools.")
    offer = next((offer for offer in offers if offer.name == name), usable[0])
    tool = toolbox.KINDS[offer.kind](offer)
    if not isinstance(tool, ServiceTool):
        raise Invalid(offer.config["problem"])
    return tool


class InputForm(forms.Form):
    """A field for each field of a schema, and for those of the records in it."""

    prefix, use_required_attribute = "try", False

    def __init__(self, data: QueryDict | None, schema: Schema) -> None:
        super().__init__(data)
        self.digest, self._root = digest(schema), translate(schema).upgraded
        self._paths: dict[str, tuple[str, ...]] = {}
        for number, (path, form_field) in enumerate(self._fields(self._root, (), is_required=True)):
            self.fields[str(number)], self._paths[str(number)] = form_field, path

    @property
    def input(self) -> dict[str, Any]:
        input: dict[str, Any] = {}
        for name, (*outer, last) in self._paths.items():
            if (value := self.cleaned_data[name]) not in (None, ""):
                holder = input
                for key in outer:
                    holder = holder.setdefault(key, {})
                holder[last] = value
        return input

    def _fields(
        self, schema: Schema, path: tuple[str, ...], *, is_required: bool
    ) -> Iterator[tuple[tuple[str, ...], forms.Field]]:
        record = self._merged(schema)
        for name, described in record["properties"].items():
            inner, here = self._merged(described), (*path, name)
            required = is_required and name in record["required"]
            if inner["properties"] and len(here) < DEEPEST:
                yield from self._fields(described, here, is_required=required)
            else:
                label = " › ".join(here) + ("" if required else " (optional)")
                yield here, self._field(inner, label=label, required=required)

    def _field(self, schema: Schema, **options: Any) -> forms.Field:
        kind = _type(schema)
        if choices := schema.get("enum") or ([True, False] if kind == "boolean" else None):
            by_text = {as_text(choice): choice for choice in choices}
            listed = [("", "Choose"), *((text, text) for text in by_text)]
            return forms.TypedChoiceField(choices=listed, coerce=by_text.__getitem__, **options)
        if kind == "array" and (item := _type(self._merged(schema.get("items")))) in _PLAIN:
            return _Listed(_PLAIN[item](), help_text="With commas between the items.", **options)
        if kind in _PLAIN:
            return _PLAIN[kind](**options)
        return _Json(help_text="As JSON.", **options)

    def _merged(self, schema: Any) -> Schema:
        """With what its `$ref`s and unions say. It only lays out the form: the input is checked by the original."""
        parts = [part for part in applying([schema], self._root, UNIONS) if part.get("type") != "null"]
        merged = {key: value for part in reversed(parts) for key, value in part.items()}
        merged["properties"] = {name: each for part in parts for name, each in part.get("properties", {}).items()}
        always = applying([schema], self._root, ["allOf"])
        return merged | {"required": [name for part in always for name in part.get("required", [])]}


_PLAIN: dict[Any, type[forms.Field]] = {
    "string": forms.CharField,
    "integer": forms.IntegerField,
    "number": forms.FloatField,
}


def _type(schema: Schema) -> str | None:
    kind = schema.get("type")
    return next((each for each in kind if each != "null"), None) if isinstance(kind, list) else kind


class _Listed(forms.Field):
    def __init__(self, item: forms.Field, **options: Any) -> None:
        super().__init__(**options)
        self.item = item

    def to_python(self, value: Any) -> list[Any] | None:
        return [self.item.clean(text.strip()) for text in (value or "").split(",") if text.strip()] or None


class _Json(forms.Field):
    def to_python(self, value: Any) -> Any:
        """What is not JSON is text, which the schema may allow."""
        try:
            return storable(json.loads(value or "null"))
        except (ValueError, RecursionError):
            return storable(value)
