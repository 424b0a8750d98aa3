"""Choices that live in a page's address. One that is not valid is set aside with a message, and the rest apply."""

from typing import Any

from django import forms
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

MAX_TEXT_LENGTH = 200


class TextFilter(forms.CharField):
    def __init__(self, label: Promise, placeholder: Promise | None = None) -> None:
        widget = forms.SearchInput({"placeholder": placeholder or label, "aria-label": label, "autocomplete": "off"})
        super().__init__(label=_("Search"), required=False, max_length=MAX_TEXT_LENGTH, widget=widget)


class Filters(forms.Form):
    def get(self, name: str) -> Any:
        self.is_valid()
        return self.cleaned_data.get(name)

    @property
    def problems(self) -> list[str]:
        text = _("“{field}” was ignored. {error}")
        return [text.format(field=self[name].label, error=errors[0]) for name, errors in self.errors.items()]

    @property
    def is_narrowed(self) -> bool:
        return any(map(self.get, self.fields))
