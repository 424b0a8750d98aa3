"""What can be edited of a role that runs elsewhere, and of a hand-off between two."""

from typing import Any

from django import forms

from apps.backoffice.editors.fields import Line
from apps.backoffice.editors.parts import Section, SectionForm


class Watching(SectionForm):
    title = "Runs elsewhere"
    hint = "Its prompt, model and tools are set in its own program."
    wide = ("description",)

    observed = Line(label="Its name in the spans", help_text="If empty, it is the role's name.")
    timeout = Line(label="Its spans are awaited for", required=True, help_text="Then a chain counts as broken off.")
    description = Line(help_text="Shown on its page.")

    def read(self, section: Section) -> dict[str, Any]:
        observed = section["observed"]
        return super().read(section) | {"observed": observed["agent"] if isinstance(observed, dict) else ""}

    def clean_observed(self) -> Any:
        agent = self.cleaned_data["observed"]
        return {"agent": agent} if agent else True


class WatchedTerms(SectionForm):
    title = "Its roles run elsewhere"
    hint = "The payload is the sending role's answer. It is checked against any fields above, and never held back."

    optional = forms.BooleanField(label="The receiving role does not always follow", required=False)
