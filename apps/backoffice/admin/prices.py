"""The prices of models, where the price library has none or the bill differs from it."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from apps.accounts.signed_in import user_of
from apps.backoffice.admin.base import AdministratorsAdmin
from apps.backoffice.admin.site import site
from apps.backoffice.editors.fields import Suggesting
from apps.fleets import permissions
from apps.fleets.checks import model_choice
from apps.llm import catalog, prices
from apps.llm.list_prices import WEB_SEARCHES_PRICE
from apps.llm.models import ModelPrice


class PriceForm(forms.ModelForm):
    class Meta:
        help_texts = {
            "model": "Its id, as a role names it. The price applies to calls from now on.",
            "input": "Dollars for a million tokens, as are the next four.",
            "cache_read": f"If empty, {prices.CACHE_READ_RATIO} times the input's price. Newer models charge less.",
            "cache_write_5m": f"If empty, {prices.CACHE_WRITE_5M_RATIO} times the input's price.",
            "cache_write_1h": f"If empty, {prices.CACHE_WRITE_1H_RATIO} times the input's price.",
            "web_searches": f"Dollars for 1,000 searches. If empty, {WEB_SEARCHES_PRICE}.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["model"].widget = Suggesting(list(catalog.current_list()))
        for name in prices.Price.model_fields:
            if self.initial.get(name) is not None and self.instance.pk:
                self.initial[name] = _plain(self.initial[name])

    def clean_model(self) -> str:
        model: str = self.cleaned_data["model"]
        if len(model.split()) > 1:
            raise forms.ValidationError("A model's id has no spaces. It looks like claude-sonnet-5-5.")
        if prices.configured_price(model):
            raise forms.ValidationError("FLEETDASH_PRICES sets this model's price, and comes first. Change it there.")
        return model


@admin.register(ModelPrice, site=site)
class PriceAdmin(AdministratorsAdmin):
    heading, icon, noun = "Prices", "spend", "price"
    form = PriceForm
    fields = ("model", *prices.Price.model_fields)
    change_list_template = "backoffice/admin/prices.html"
    list_display = ("model", "for_a_million_tokens")
    ordering = ("model",)

    def for_a_million_tokens(self, price: ModelPrice) -> str:
        if prices.configured_price(price.model):
            return "Not used: FLEETDASH_PRICES comes first"
        return f"${_plain(price.input)} in, ${_plain(price.output)} out"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        fleets = permissions.managed_fleets(user_of(request))
        in_use = [model for fleet in fleets for _, model in model_choice.named(fleet.spec)]
        return super().changelist_view(request, {"in_use": in_use})


def _plain(dollars: Decimal) -> Decimal:
    """Without the zeros that the column adds."""
    return Decimal(f"{dollars.normalize():f}")
