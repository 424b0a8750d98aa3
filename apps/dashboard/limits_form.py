from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from apps.core import durations


class Lines(forms.CharField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class LimitsForm(forms.Form):
    """Each field carries the value that its page showed, so an older page saves only what its user changed."""

    max_parallel_runs = forms.IntegerField(label=_("Runs at once"), min_value=1, help_text=_("In the whole fleet."))
    max_parallel_runs_per_role = forms.IntegerField(label=_("Runs at once for each role"), min_value=1)
    queue_timeout = forms.CharField(
        label=_("Longest wait"),
        max_length=40,
        help_text=_("Such as 60s or 5m. After that, a person gets the busy reply."),
    )
    busy_reply = Lines(label=_("Busy reply"), max_length=2000, widget=forms.Textarea({"rows": 2}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.data = self.data.copy()  # type: ignore[attr-defined]
        for name, field in self.fields.items():
            field.show_hidden_initial = not self.is_bound or self.add_initial_prefix(name) in self.data

    def clean(self) -> None:
        for name in self.changed_data:
            field, saved, shown = self.fields[name], self.initial[name], self.add_initial_prefix(name)
            is_stale = shown in self.data and field.has_changed(saved, self.data[shown])
            if is_stale and field.has_changed(saved, self.data.get(name)):
                message = _("Someone changed this to {value} after you opened the page. Save again to replace that.")
                self.add_error(name, message.format(value=saved))
                self.data[shown] = saved  # type: ignore[index]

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
