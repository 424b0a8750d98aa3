"""The editor of one hand-off and its contract."""

from collections.abc import Iterable
from typing import ClassVar

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.backoffice.editors.base import Editor
from apps.backoffice.editors.fields import Approvers, Line, Name, Text, Ticks, When
from apps.backoffice.editors.observed import WatchedTerms
from apps.backoffice.editors.parts import Section, SectionForm
from apps.backoffice.editors.role import JOINS
from apps.backoffice.editors.schema import FieldRow, FieldRows, SchemaText, is_shown_as_rows
from apps.backoffice.removal import drop_idle_joins
from apps.core.errors import Invalid, NotFound
from apps.fleets.models import Contract
from apps.fleets.problems import Path
from apps.fleets.spec import FleetSpec


class Parties(SectionForm):
    wide: ClassVar[tuple[str, ...]] = ("description",)

    producer = forms.ChoiceField(label="From")
    consumer = Ticks(label="To", required=True)
    description = Text(label="What it is for (optional)", rows=1, help_text="The sending role's model reads this.")

    def prepare(self) -> None:
        self.offer("producer", ({} if self.section else {"": "Choose a role"}) | self.role_choices())
        self.offer("consumer", self.role_choices())


class NewParties(Parties):
    wide = ("handoff", "description", "join")
    field_order = ["handoff", "producer", "consumer", "join"]

    handoff = Name(label="Name", example="leads")
    join = forms.ChoiceField(label="The receiving role runs", required=False, choices=JOINS)

    def prepare(self) -> None:
        super().prepare()
        if joined := [name for name, role in self.spec.roles.items() if role.join]:
            self.fields[
                "join"
            ].help_text = f"These run once for all payloads already, and go on doing so: {', '.join(joined)}."

    def clean_handoff(self) -> str:
        if self.spec.handoff(name := self.cleaned_data["handoff"]):
            raise forms.ValidationError(f"There is a hand-off {name!r} already.")
        return str(name)

    def clean(self) -> None:
        if self.cleaned_data.get("producer") in self.cleaned_data.get("consumer", []):
            self.add_error("consumer", "A role cannot hand over to itself.")


class Terms(SectionForm):
    title = "When it is handed over"
    wide = ("when", "approvers", "not_before")

    when = Line(label="Only if (optional)", help_text="A rule about its fields, such as payload.size > 500.")
    optional = forms.BooleanField(label="The sending role may end without it", required=False)
    approval = forms.BooleanField(label="Hold each payload for a person", required=False)
    approvers = Approvers()
    not_before = When(label="Hold payloads until", never="Do not hold them")


class PayloadRows(FieldRows):
    def clean(self) -> None:
        super().clean()
        for row in self._fanning_out[1:]:
            row.add_error("each", "Only one list can start a run for each item.")

    def write(self, section: Section) -> None:
        super().write(section)
        section.pop("each", None)
        for row in self._fanning_out:
            section["each"] = row.cleaned_data["name"]

    @property
    def _fanning_out(self) -> list[FieldRow]:
        kept = self.kept()
        return [row for row in self.top if row in kept and row.holds_a_list and row["each"].value()]


class PayloadRow(FieldRow):
    title, key, rows, starts_with_one = "Fields of the payload", "schema", PayloadRows, True
    hint = "The receiving role starts only on a payload that has these fields, and no others."

    each = forms.BooleanField(label="Start the receiving role once for each item", required=False)

    @classmethod
    def items(cls, section: Section) -> list[Section]:
        items = super().items(section)
        return [item | {"each": item["parent"] is None and item["name"] == section.get("each")} for item in items]


class PayloadText(SchemaText):
    title, key = "Schema of the payload", "schema"


class Each(SectionForm):
    each = Line(label="Start the receiving role once for each item of", help_text="Optional. A list in the payload.")


class ContractEditor(Editor):
    def __init__(self, contract: Contract, user: User) -> None:
        super().__init__(contract.fleet, user)
        self.contract = contract

    def forms_for(self, values: Section, data: QueryDict | None) -> Iterable[type[SectionForm]]:
        if self.fleet.spec.is_observed(values["producer"]):
            return [Parties, PayloadRow if is_shown_as_rows(values, data, "schema") else PayloadText, WatchedTerms]
        fields = [PayloadRow] if is_shown_as_rows(values, data, "schema") else [PayloadText, Each]
        return [Parties, *fields, Terms]

    def values(self, spec: FleetSpec) -> Section:
        if handoff := spec.handoff(self.contract.name):
            return handoff.as_meant()
        raise self._gone()

    def locate(self, definition: Section) -> tuple[Path, Section]:
        for index, handoff in enumerate(definition.get("handoffs", [])):
            if handoff["handoff"] == self.contract.name:
                return ("handoffs", index), handoff
        raise self._gone()

    def finish(self, definition: Section, section: Section) -> None:
        drop_idle_joins(definition)

    def _gone(self) -> NotFound:
        return NotFound(f"The contract {self.contract} is no longer part of the fleet.")


class NewContractEditor(Editor):
    layout = (NewParties, PayloadRow, Terms)

    def values(self, spec: FleetSpec) -> Section:
        return {}

    def locate(self, definition: Section) -> tuple[Path, Section]:
        handoffs = definition.setdefault("handoffs", [])
        handoffs.append({})
        return ("handoffs", len(handoffs) - 1), handoffs[-1]

    def finish(self, definition: Section, section: Section) -> None:
        roles = definition["roles"]
        if "schema" not in section and not roles.get(section["producer"], {}).get("observed"):
            raise Invalid("Add at least one field to the payload.")
        if join := section.pop("join", None):
            for name in roles.keys() & section["consumer"]:
                roles[name]["join"] = join
