"""The editor of one tool. Its forms see the keys of `http`, `mcp` or `openapi` as if they stood beside the others."""

import copy
from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.fields import AnyTicks, Line, Name, Text, Ticks
from apps.backoffice.editors.parts import RowForm, Section, SectionForm
from apps.backoffice.editors.schema import FieldRow, SchemaText, is_shown_as_rows
from apps.core.errors import Conflict, Invalid, NotFound
from apps.fleets.checks.addresses import input_fields
from apps.fleets.models import Fleet
from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec, ToolSpec
from apps.fleets.tool_names import belongs_to
from apps.fleets.validation import validate
from apps.privacy import secrets
from apps.web import url_fields

KINDS = {"http": "One HTTP call", "openapi": "OpenAPI document", "mcp": "MCP server"}
METHODS = {
    "GET": "GET: looks something up",
    "POST": "POST: sends or creates something",
    "PUT": "PUT: replaces something",
    "PATCH": "PATCH: changes something",
    "DELETE": "DELETE: removes something",
}

_SERVICE_KEYS = ("method", "url", "server", "operations", "headers", "oauth")
_SECRETS = "Write a secret as ${NAME}. Set its value under Fleet settings, Secrets."


class YesOrNo(forms.NullBooleanField):
    def __init__(self, *, unset: str, **kwargs: Any) -> None:
        widget = forms.NullBooleanSelect()
        widget.choices = [("unknown", unset), ("true", "Yes"), ("false", "No")]
        super().__init__(widget=widget, required=False, **kwargs)


class About(SectionForm):
    wide = ("description",)

    description = Text(label="What it does", rows=1, help_text="Tells the model when to use it.")


class NewAbout(About):
    field_order = ["name"]

    name = Name(example="contacts")

    def clean_name(self) -> str:
        if (name := self.cleaned_data["name"]) in self.spec.tools:
            raise forms.ValidationError(f"There is a tool {name!r} already.")
        return str(name)


class Http(SectionForm):
    title, wide = "The call", ("url",)

    method = forms.ChoiceField(choices=list(METHODS.items()))
    url = Line(
        label="Address",
        required=True,
        example="https://crm.example.com/companies/{company}/contacts",
        help_text="The model fills in each {field} of the path.",
    )

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        named = [name for name in url_fields.named_in(url_fields.split(url).query) if name.isidentifier()]
        if named and "url" in self.changed_data:
            advice = "Leave it out here and add it as a field below: a GET call puts those after the ? by itself."
            raise forms.ValidationError(f"{{{named[0]}}} is not filled in after the ?. {advice}")
        return url


class InputRow(FieldRow):
    title, key = "What the model fills in", "input"
    hint = (
        "Each {field} of the address is added by itself, as text. The others go after the ? for GET, or else as JSON."
    )


class InputText(SchemaText):
    title, key = "What the model fills in", "input"


class Mcp(SectionForm):
    title, wide = "The server", ("url",)

    url = Line(label="Address", required=True, example="https://crm.example.com/mcp")


class Document(SectionForm):
    title, wide = "The document", ("url", "server")

    url = Line(label="Address", required=True, example="https://shop.example.com/openapi.json")
    server = Line(label="Send calls to (optional)", example="the server that the document names")


class Operations(SectionForm):
    title, template = "Operations", "backoffice/admin/operations.html"
    hint = "Each one that you tick becomes a tool."

    operations = AnyTicks()

    @property
    def offers_all(self) -> bool:
        """As a file can say, by naming none."""
        return self.section.get("operations") == []

    def clean_operations(self) -> list[str]:
        if not self.cleaned_data["operations"] and not self.offers_all:
            raise forms.ValidationError("List the operations, and tick at least one.")
        return list(self.cleaned_data["operations"])


class Python(SectionForm):
    python = Line(label="Python function", required=True, help_text="Its name in an installed extension.")


class HeaderRow(RowForm):
    title, key, noun, named, folded = "Sign in with a key, and other headers", "headers", "header", True, True
    hint = _SECRETS

    name = Line(required=True, example="Authorization")
    text = Line(label="Value", example="Bearer ${CRM}")

    @classmethod
    def items(cls, section: Section) -> list[Section]:
        return [{"name": name, "text": value} for name, value in section.get("headers", {}).items()]

    @classmethod
    def stored(cls, items: list[Section]) -> Section:
        return {item["name"]: item.get("text", "") for item in items}


class OAuth(SectionForm):
    title, folded, wide = "Sign in with OAuth", True, ("oauth__token_url",)
    hint = f"With client credentials. {_SECRETS}"

    oauth__token_url = Line(label="Token address", example="https://crm.example.com/oauth/token")
    oauth__client_id = Line(label="Client ID")
    oauth__client_secret = Line(label="Client secret", example="${NAME}")
    oauth__scope = Line(label="Scope (optional)")
    oauth__audience = Line(label="Audience (optional)")

    def clean_oauth__client_secret(self) -> str:
        secret: str = self.cleaned_data["oauth__client_secret"]
        if secret and "oauth__client_secret" in self.changed_data and not secrets.REFERENCE.fullmatch(secret):
            raise forms.ValidationError(f"What is typed here is stored for the owners to read. {_SECRETS}")
        return secret

    def clean(self) -> None:
        if any(self.cleaned_data.values()):
            for name in ("oauth__token_url", "oauth__client_id", "oauth__client_secret"):
                if self.cleaned_data.get(name) == "":
                    self.add_error(name, "OAuth needs this too.")

    def write(self, section: Section) -> None:
        super().write(section)
        if not section.get("oauth"):
            section.pop("oauth", None)


class Behaviour(SectionForm):
    title, folded, wide = "Trials, repeats, time and failures", True, ("fails_when",)

    read_only = YesOrNo(label="It only reads", unset="If it is a GET, or the server says so")
    idempotent = YesOrNo(label="It may be repeated after a crash", unset="If it only reads, or the server says so")
    timeout = Line(label="Longest wait for an answer", example="60s")
    fails_when = Text(label='An answer counts as a failure if, such as output.status == "error"', rows=1, code=True)

    def write(self, section: Section) -> None:
        super().write(section)
        section.update({name: False for name, value in self.cleaned_data.items() if value is False})


class Marks(SectionForm):
    title, wide = "For the guard", ("untrusted", "confidential")

    untrusted = forms.BooleanField(label="Outsiders write what it returns, such as tickets or mail", required=False)
    confidential = forms.BooleanField(label="It returns confidential data, and may be sent such data", required=False)


class Users(SectionForm):
    roles = Ticks(label="Roles that may use it")

    def prepare(self) -> None:
        own = [name for name, role in self.spec.roles.items() if role.tools != "inherit" and not role.observed]
        self.offer("roles", {name: name for name in own})
        if not own:
            self.fields["roles"].help_text = "There is no role yet. Tick this tool when you add one."


class ToolEditor(Editor):
    """Without a `name`, it adds a tool of that `kind`."""

    def __init__(self, fleet: Fleet, user: User, *, name: str = "", kind: str = "") -> None:
        super().__init__(fleet, user)
        self.name, self.kind = name, kind or kind_of(self._saved(fleet.spec, name))

    def forms_for(self, values: Section, data: QueryDict | None) -> Iterable[type[SectionForm]]:
        fields = InputRow if is_shown_as_rows(values, data, "input") else InputText
        own: dict[str, list[type[SectionForm]]] = {
            "http": [Http, fields, HeaderRow, OAuth],
            "openapi": [Document, HeaderRow, OAuth, Operations],
            "mcp": [Mcp, HeaderRow, OAuth],
            "python": [Python],
        }
        return [About if self.name else NewAbout, *own[self.kind], Behaviour, Marks, Users]

    def values(self, spec: FleetSpec) -> Section:
        if not self.name:
            return {}
        tool = self._saved(spec, self.name)
        if kind_of(tool) != self.kind:
            raise Conflict(f"{self.name} has become another kind of tool. Load the page again.")
        return self._flat(tool.as_meant()) | {"roles": users(spec, self.name)}

    def locate(self, definition: Section) -> tuple[Path, Section]:
        if not self.name:
            return ("tools", self.typed_name), {}
        spec = FleetSpec.model_validate(definition)
        section = self._flat(self._saved(spec, self.name).as_written()) | {"roles": users(spec, self.name)}
        return ("tools", self.name), section

    def finish(self, definition: Section, section: Section) -> None:
        name, tools = self.typed_name, definition.setdefault("tools", {})
        if not self.name and name in tools:
            raise Conflict(f"There is a tool {name!r} already.")
        chosen = section.pop("roles", [])
        tools[name] = self._nested(section)
        for role_name, role in definition["roles"].items():
            if (listed := role.get("tools", [])) == "inherit":
                continue
            own = [tool for tool in listed if belongs_to(tool, name, listing=self.kind in ("mcp", "openapi"))]
            if role_name in chosen and not own:
                role["tools"] = [*listed, name]
            elif role_name not in chosen and own:
                role["tools"] = [tool for tool in listed if tool not in own]

    def in_section(self, path: Path) -> Path:
        return path[1:] if path[:1] == (self.kind,) and len(path) > 1 else path or ("name",)

    @property
    def typed_name(self) -> str:
        if self.name or self.data is None:
            return self.name
        return self.data.get("name", "").strip()

    def draft(self) -> ToolSpec:
        """The tool as it is typed, whatever its name and whoever uses it. Raises `Invalid`."""
        parts = [part for part in self.parts if not isinstance(part, About | Operations | Users)]
        if faults := [fault for part in parts for fault in part.faults()]:
            raise Invalid("\n".join(faults))
        section = copy.deepcopy(self.base)
        for part in parts:
            part.write(section)
        section.pop("roles", None)
        if self.kind == "openapi" and self.data:
            section["operations"] = self.data.getlist("operations")
        file = {"fleet": self.fleet.slug, "roles": {}, "tools": {"tool": self._nested(section)}}
        return validate(file).tools["tool"]

    def _flat(self, tool: Section) -> Section:
        return tool if self.kind == "python" else {**tool.pop(self.kind), **tool}

    def _nested(self, section: Section) -> Section:
        tool = {key: value for key, value in section.items() if key not in (*_SERVICE_KEYS, "name")}
        if self.kind == "http" and "json_schema" not in tool and isinstance(tool.get("input", {}), dict):
            named = url_fields.named_in(url_fields.split(section["url"]).path)
            missing = [name for name in named if name.isidentifier() and name not in input_fields(tool)]
            if missing:
                tool["input"] = dict.fromkeys(missing, "string") | tool.get("input", {})
        if self.kind != "python":
            tool[self.kind] = {key: section[key] for key in _SERVICE_KEYS if key in section}
        return tool

    @staticmethod
    def _saved(spec: FleetSpec, name: str) -> ToolSpec:
        if name not in spec.tools:
            raise NotFound(f"The fleet has no tool {name!r}.")
        return spec.tools[name]


def kind_of(tool: ToolSpec) -> str:
    return next((kind for kind in KINDS if getattr(tool, kind)), "python")


def users(spec: FleetSpec, name: str) -> list[str]:
    listing = spec.tools[name].lists_its_tools
    own = {role: each.tools for role, each in spec.roles.items() if each.tools != "inherit"}
    return [role for role, tools in own.items() if any(belongs_to(tool, name, listing=listing) for tool in tools)]
