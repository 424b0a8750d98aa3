from typing import Any

from django import forms

from apps.backoffice.editors.fields import Line
from apps.backoffice.editors.parts import RowForm, Section
from apps.fleets.problems import Path

CARRIERS = {"slack": "Slack channel", "email": "Mail", "webhook": "Webhook"}


class AddressRow(RowForm):
    """An item such as `{slack: C0123456}`, where the key is the chosen `kind`."""

    field_order = ["kind", "address", "secret"]
    secret = Line(label="Signing secret (optional)", example="${NAME}")

    def read(self, section: Section) -> dict[str, Any]:
        kind = next(kind for kind in CARRIERS if kind in section)
        return {"kind": kind, "address": section[kind], "secret": section.get("secret")}

    def item(self) -> Section:
        return {self.cleaned_data["kind"]: self.cleaned_data["address"], "secret": self.cleaned_data["secret"]}

    def field_at(self, path: Path) -> str:
        return "secret" if path == ("secret",) else "address"


class DestinationRow(AddressRow):
    kind = forms.ChoiceField(label="By", choices=list(CARRIERS.items()), initial="slack")
    address = Line(label="To", required=True, example="C0123456, an address or a URL")
