"""A fleet for agents that run elsewhere: its token and variables, its first trace, and the roles that it suggests."""

import json
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.accounts.signed_in import actor_of, user_of
from apps.backoffice import starters
from apps.backoffice.editors.fields import Line, Ticks, When
from apps.backoffice.views.new_fleet import FleetForm
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.fleets import permissions, tokens
from apps.fleets.models import ApiToken, Fleet
from apps.fleets.permissions import Action
from apps.observed import proposals
from apps.observed.proposals import Outcome, Proposal
from apps.traces import reading
from apps.traces.recipes import RECIPES

NO_TOKEN = "YOUR_TOKEN"


class WatchForm(FleetForm):
    wide = ("framework",)

    framework = forms.ChoiceField(
        label="What are the agents built with?",
        choices=[(key, recipe.title) for key, recipe in RECIPES.items()],
        initial=next(iter(RECIPES)),
    )


class RolesForm(forms.Form):
    agents = Ticks(label="Agents")
    handoffs = Ticks(label="Hand-offs")
    result = forms.ChoiceField(label="Whose answer is the result?", required=False)
    outcome = Line(label="What is it called?", example="briefing", max_length=64, initial="answer")
    due = When(label="When is it due?", never="At no fixed time")

    def __init__(self, data: Any, fleet: Fleet, proposal: Proposal) -> None:
        super().__init__(data)
        self.fleet = fleet
        # One that someone else has added since this form was opened is no mistake of its sender's.
        new = [agent for agent in proposal.agents if not agent.is_declared or self.is_bound]
        pairs = {json.dumps(pair): " → ".join(pair) for pair in proposal.handoffs}
        choices = {
            "agents": {agent.name: _describe(agent) for agent in new},
            "handoffs": pairs,
            "result": {agent.name: agent.name for agent in proposal.agents} | {"": _("None of them")},
        }
        for name, offered in choices.items():
            self.fields[name].choices = list(offered.items())  # type: ignore[attr-defined]
        self.initial = {"agents": list(choices["agents"]), "handoffs": list(pairs)}
        self.initial["result"] = "" if fleet.spec.outcomes else proposal.last

    def clean_outcome(self) -> str:
        return slugify(self.cleaned_data["outcome"])

    def clean(self) -> None:
        typed = self.cleaned_data
        if not (result := typed.get("result")):
            return
        if result not in (*typed.get("agents", ()), *self.fleet.spec.observed_agents):
            self.add_error("result", _("Tick {agent} above, or choose another.").format(agent=result))
        if typed.get("outcome") == "":
            self.add_error("outcome", _("The name needs a letter from a to z, or a digit."))
        elif typed.get("outcome") in self.fleet.spec.outcomes:
            self.add_error("outcome", _("The fleet has an outcome of that name already."))

    def chosen_outcome(self) -> Outcome | None:
        typed = self.cleaned_data
        return Outcome(typed["outcome"], typed["result"], typed["due"]) if typed["result"] else None


def new_watched_fleet(request: HttpRequest) -> HttpResponse:
    if not permissions.may_create_fleet(user_of(request)):
        raise Forbidden("Only administrators and the owners of a fleet may create another.")
    form = WatchForm(request.POST or None)
    if form.is_valid():
        typed, definition = form.cleaned_data, {"title": form.data["name"].strip(), "roles": {}}
        try:
            with write_transaction():
                fleet = starters.create(
                    definition, slug=typed["name"], timezone=typed["timezone"], owner=user_of(request)
                )
                token = _make_token(request, fleet)
        except (Conflict, Invalid) as error:
            form.add_error("name", str(error))
        else:  # no redirect, since the token is shown once and kept nowhere
            return _connect_page(request, fleet, typed["framework"], token)
    return render(request, "backoffice/watch/new.html", {"form": form})


def connect(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = permissions.fleet_for(user_of(request), Action.MANAGE, slug)
    token = _make_token(request, fleet) if request.method == "POST" else ""
    return _connect_page(request, fleet, "", token)


def choose_roles(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = permissions.fleet_for(user_of(request), Action.MANAGE, slug)
    proposal = proposals.propose(fleet)
    if not proposal.agents:
        return redirect("backoffice:connect", slug)
    form = RolesForm(request.POST if request.method == "POST" else None, fleet, proposal)
    if form.is_valid():
        agents, pairs = form.cleaned_data["agents"], [tuple(json.loads(it)) for it in form.cleaned_data["handoffs"]]
        try:
            applied = proposals.accept(
                fleet, agents, pairs, optional=proposal.optional, outcome=form.chosen_outcome(), actor=actor_of(request)
            )
        except Invalid as error:
            form.add_error(None, str(error))
        else:
            done = _("Saved. The traces that have come already get their runs in a moment.")
            messages.success(request, done if applied.changed else _("Nothing was new."))
            return redirect("dashboard:overview", slug)
    return render(request, "backoffice/watch/roles.html", {"fleet": fleet, "form": form, "proposal": proposal})


def _make_token(request: HttpRequest, fleet: Fleet) -> str:
    access = ApiToken.Access.INGEST
    return tokens.create_token("Agents that run elsewhere", access=access, fleet=fleet, actor=actor_of(request))[1]


def _connect_page(request: HttpRequest, fleet: Fleet, framework: str, token: str) -> HttpResponse:
    url = settings.FLEETDASH_URL or request.build_absolute_uri("/")
    recipes = sorted(RECIPES.values(), key=lambda recipe: recipe.key != framework)
    context = {
        "fleet": fleet,
        "has_token": bool(token),
        "placeholder": NO_TOKEN,
        "recipes": [(recipe, recipe.shell(url, token or NO_TOKEN)) for recipe in recipes],
        "agents": proposals.agents_seen(fleet),
        "trace": reading.ingested_traces(fleet.pk).first(),
    }
    return render(request, "backoffice/watch/connect.html", context)


def _describe(agent: proposals.Agent) -> str:
    text = ngettext("{name}, seen {count:,} time", "{name}, seen {count:,} times", agent.runs)
    return text.format(name=agent.name, count=agent.runs)
