"""Beginning a fleet: blank, from a file or from a template, with its first trial."""

from datetime import time
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html
from django.utils.text import slugify

from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import page_tests, starters
from apps.backoffice.editors.destinations import setup_warnings
from apps.backoffice.editors.fields import WEEKDAYS, Addresses, Channel, Line, Name, Zone
from apps.backoffice.page_tests import SourceForm
from apps.backoffice.reports import report
from apps.core.errors import Conflict, Forbidden, Invalid, Refused
from apps.core.text import digest
from apps.engine import triggers
from apps.fleets import permissions, reader, secret_values
from apps.fleets.definitions import InvalidDefinition
from apps.fleets.models import Fleet, SlackChannel
from apps.fleets.permissions import Action
from apps.runs.states import Mode, Trigger


class FleetForm(forms.Form):
    name = Line(required=True, max_length=64)
    timezone = Zone(initial="UTC")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["timezone"].widget.attrs["data-local-zone"] = not self.is_bound

    def clean_name(self) -> str:
        if not (slug := slugify(self.cleaned_data["name"])):
            raise forms.ValidationError("The name needs a letter from a to z, or a digit.")
        if Fleet.objects.filter(slug__iexact=slug).exists():
            raise forms.ValidationError(f"There is a fleet {slug!r} already. Choose another name.")
        return slug

    def definition(self, template: str) -> dict[str, Any]:
        return starters.example(template).as_written()


class BlankForm(FleetForm):
    budget = forms.IntegerField(
        label="Most dollars a month",
        initial=20,
        required=False,
        min_value=1,
        max_value=10**9,
        help_text="Empty for no limit.",
    )

    def definition(self, template: str) -> dict[str, Any]:
        definition: dict[str, Any] = {"title": self.data["name"].strip(), "roles": {}}
        if budget := self.cleaned_data["budget"]:
            definition["budgets"] = [{"usd": budget, "per": "month"}]
        return definition


class UploadForm(forms.Form):
    file = forms.FileField(label="Fleet file", help_text="In YAML or JSON, as it is exported.")
    name = Name(label="Name (optional)", example="the one in the file", required=False, max_length=64)


class WatchlistForm(FleetForm):
    wide = ("name", "sites")
    field_order = ["name", "sites", "day", "at", "timezone", "channel", "email"]

    sites = Addresses(
        label="Pages to watch",
        rows=7,
        required=True,
        help_text="Paste their addresses in any form. Pricing pages, changelogs and blogs work best.",
    )
    day = forms.ChoiceField(choices=list(WEEKDAYS.items()), initial="MON")
    at = forms.TimeField(label="Time", initial=time(9), widget=forms.TimeInput({"type": "time"}, format="%H:%M"))
    channel = Channel(
        label="Slack channel (optional)",
        help_text="Gets the briefing, and can ask about it. Paste the channel's link, or its ID, such as C0123456.",
    )
    email = forms.EmailField(label="Mail it to (optional)", required=False, max_length=254)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, kind in (("channel", "slack"), ("email", "email")):
            self.fields[name].help_text = format_html("{}{}", self.fields[name].help_text, setup_warnings(kind))

    @cached_property
    def source_forms(self) -> list[SourceForm]:
        """How each of the pages is to be read."""
        return [SourceForm(self.data, url=url) for url in self.cleaned_data["sites"]]

    def clean_sites(self) -> list[str]:
        sites: list[str] = self.cleaned_data["sites"]
        if len(sites) > starters.MAX_SITES:
            raise forms.ValidationError(f"These are {len(sites)} pages. Start with at most {starters.MAX_SITES}.")
        return sites

    def clean_channel(self) -> str:
        channel: str = self.cleaned_data["channel"]
        if SlackChannel.objects.filter(channel=channel).exists():
            raise forms.ValidationError(
                "Another fleet already answers questions in this channel, and only one can. Choose another channel. "
                "Or leave this empty, and add the channel later under the briefing writer's Delivery."
            )
        return channel

    def definition(self, template: str) -> dict[str, Any]:
        typed = {key: self.cleaned_data[key] for key in ("day", "at", "channel", "email")}
        return starters.watchlist(sources=[form.source for form in self.source_forms], **typed)


def new_fleet(request: HttpRequest) -> HttpResponse:
    _require_creator(request)
    choices = [(name, title, starters.example(name)) for name, title in starters.TITLES.items()]
    return render(request, "backoffice/new_fleet.html", {"choices": choices})


def blank(request: HttpRequest) -> HttpResponse:
    _require_creator(request)
    form = BlankForm(request.POST or None)
    if form.is_valid() and (fleet := _create(request, form, "")):
        messages.success(request, f"Created {fleet.title}. You are its owner.")
        return redirect("dashboard:overview", fleet.slug)
    return render(request, "backoffice/begin_fleet.html", {"form": form, "title": "A blank fleet"})


def upload(request: HttpRequest) -> HttpResponse:
    _require_creator(request)
    form = UploadForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        content = form.cleaned_data["file"].read(reader.MAX_BYTES + 1)
        try:
            applied = starters.from_file(content, slug=form.cleaned_data["name"], uploader=user_of(request))
        except Conflict as error:
            form.add_error("name", f"{error} To change that fleet, use its settings, under File.")
        except Refused as error:
            form.add_error("file", str(error).splitlines())
        else:
            report(request, applied, f"Created {applied.fleet.title}. Its owner is {applied.fleet.owner}.")
            return redirect("dashboard:overview", applied.fleet.slug)
    return render(request, "backoffice/begin_fleet.html", {"form": form, "title": "Upload a fleet file"})


def from_template(request: HttpRequest, template: str) -> HttpResponse:
    _require_creator(request)
    spec, is_watchlist = starters.example(template), template == starters.WATCHLIST
    title = starters.TITLES[template]
    form = (WatchlistForm if is_watchlist else FleetForm)(request.POST or None, initial={"name": title})
    context: dict[str, Any] = {"form": form, "title": title, "spec": spec}
    if form.is_valid():
        if isinstance(form, WatchlistForm) and _needs_a_test(request, form.source_forms):
            context |= _tested(form.source_forms)
        elif fleet := _create(request, form, template):
            if "trial" in request.POST and is_watchlist:
                triggers.start_run(fleet, starters.SCAN, Trigger.MANUAL, actor=actor_of(request), trial=True)
            messages.success(request, f"Created {fleet}. You are its owner.")
            return redirect("backoffice:first_steps", fleet.slug)
    return render(request, f"backoffice/{'new_watchlist' if is_watchlist else 'from_template'}.html", context)


def first_steps(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = permissions.fleet_for(user_of(request), Action.MANAGE, slug)
    trial = fleet.runs.filter(mode=Mode.TRIAL, parent=None).select_related("role").order_by("created_at").first()
    context: dict[str, Any] = {
        "fleet": fleet,
        "trial": trial,
        "calls": trial.calls.order_by("turn", "position") if trial else [],
    }
    context["roles"] = fleet.roles.filter(archived=False).order_by("pk")
    context["lacking"] = [secret.name for secret in secret_values.listed(fleet) if secret.problem]
    return render(request, "backoffice/first_steps.html", context)


def _needs_a_test(request: HttpRequest, sources: list[SourceForm]) -> bool:
    """Nothing is created from pages, or parts of them, that its owner has not seen."""
    is_valid = all(source.is_valid() for source in sources)
    return "test" in request.POST or not is_valid or request.POST.get("tested") != _fingerprint(sources)


def _tested(sources: list[SourceForm]) -> dict[str, Any]:
    tests = page_tests.read_all(sources)
    return {"tests": tests, "tested": _fingerprint(sources), "readable": sum(not test.problem for test in tests)}


def _fingerprint(sources: list[SourceForm]) -> str:
    return digest([form.source.as_written() for form in sources])


def _require_creator(request: HttpRequest) -> None:
    if not permissions.may_create_fleet(user_of(request)):
        raise Forbidden("Only administrators and the owners of a fleet may create another.")


def _create(request: HttpRequest, form: FleetForm, template: str) -> Fleet | None:
    typed = form.cleaned_data
    try:
        definition = form.definition(template)
        return starters.create(definition, slug=typed["name"], timezone=typed["timezone"], owner=user_of(request))
    except InvalidDefinition as error:
        for problem in error.problems:
            if problem.path[-1:] == ("slack",) and "channel" in form.fields:  # taken since the form was checked
                form.add_error("channel", problem.message)
            else:
                form.add_error(None, str(problem))
    except (Conflict, Invalid) as error:
        form.add_error("name", str(error))
    return None
