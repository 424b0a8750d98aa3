from typing import Any

from django import forms
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from apps.backoffice.editors.fields import Channel, Line
from apps.backoffice.editors.parts import RowForm, Section
from apps.fleets.problems import Path
from apps.vault.connections import Setting

CARRIERS = {"slack": "Slack channel", "email": "Mail", "webhook": "Webhook"}


def setup_warnings(*kinds: str) -> SafeString:
    """For a field's help: which of these kinds of destination cannot be reached yet."""
    warnings = {}
    if not Setting.SLACK_BOT_TOKEN.is_set:
        warnings["slack"] = ("Slack is not set up, so nothing is posted yet.", reverse("slack:settings"))
    if not Setting.MAIL_SERVER.is_set:
        warnings["email"] = ("No mail server is set up, so nothing is mailed yet.", reverse("connections:mail"))
    shown = [(kind, *warning) for kind, warning in warnings.items() if kind in kinds]
    link = 'An administrator sets it up under <a href="{}" target="_blank">Connections</a>.'  # keeps what is typed here
    return format_html_join("", f'<span class="not-set-up" data-kind="{{}}">{{}} {link}</span>', shown)


class AddressRow(RowForm):
    """An item such as `{slack: C0123456}`, where the key is the chosen `kind`."""

    field_order = ["kind", "address", "secret"]
    secret = Line(label="Signing secret (optional)", example="${NAME}")

    def prepare(self) -> None:
        self.fields["address"].help_text = setup_warnings(*CARRIERS)  # the stylesheet shows the chosen kind's

    def read(self, section: Section) -> dict[str, Any]:
        kind = next(kind for kind in CARRIERS if kind in section)
        return {"kind": kind, "address": section[kind], "secret": section.get("secret")}

    def item(self) -> Section:
        return {self.cleaned_data["kind"]: self.cleaned_data["address"], "secret": self.cleaned_data["secret"]}

    def field_at(self, path: Path) -> str:
        return "secret" if path == ("secret",) else "address"


class DestinationRow(AddressRow):
    kind = forms.ChoiceField(label="By", choices=list(CARRIERS.items()), initial="slack")
    address = Line(label="To", required=True, example="A channel's link, a mail address or a URL")

    def clean_address(self) -> str:
        """Stricter than a fleet file, which may name a public channel."""
        address: str = self.cleaned_data["address"]
        if self.cleaned_data.get("kind") == "slack" and {"kind", "address"} & set(self.changed_data):
            return Channel().clean(address)
        return address
