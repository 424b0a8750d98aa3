from typing import Any

from django import forms

from apps.backoffice.editors.fields import Line
from apps.backoffice.editors.parts import RowForm, Section
from apps.fleets.problems import Path

CARRIERS = {"slack": "Slack channel", "email": "Mail", "webhook": "Webhook"}


class DestinationRow(RowForm):
    carrier = forms.ChoiceField(label="By", choices=list(CARRIERS.items()), initial="slack")
    address = Line(label="To", required=True, example="C0123456, an address or a URL")
    secret = Line(label="Signing secret (optional)", example="${NAME}")

    def read(self, section: Section) -> dict[str, Any]:
        carrier = next(carrier for carrier in CARRIERS if carrier in section)
        return {"carrier": carrier, "address": section[carrier], "secret": section.get("secret")}

    def item(self) -> Section:
        return {self.cleaned_data["carrier"]: self.cleaned_data["address"], "secret": self.cleaned_data["secret"]}

    def field_at(self, path: Path) -> str:
        return "secret" if path == ("secret",) else "address"
