from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from apps.core import durations


class LimitsForm(forms.Form):
    max_parallel_runs = forms.IntegerField(label=_("Runs at once"), min_value=1, help_text=_("In the whole fleet."))
    max_parallel_runs_per_role = forms.IntegerField(label=_("Runs at once for each role"), min_value=1)
    queue_timeout = forms.CharField(
        label=_("Longest wait"),
        max_length=40,
        help_text=_("Such as 60s or 5m. After that, a person gets the busy reply."),
    )
    busy_reply = forms.CharField(label=_("Busy reply"), max_length=2000, widget=forms.Textarea({"rows": 2}))

    def clean_queue_timeout(self) -> str:
        try:
            return durations.spell(durations.parse(self.cleaned_data["queue_timeout"]))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error

    def write_to(self, definition: dict[str, Any]) -> None:
        """Writes only what differs, so that a limit left at its default stays out of the exported file."""
        changed = {name: self.cleaned_data[name] for name in self.changed_data}
        if changed:
            definition["limits"] = (definition.get("limits") or {}) | changed
