"""All fleets share the connections, so these pages are the administrators'."""

from collections import defaultdict
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from apps.accounts.models import User
from apps.accounts.signed_in import actor_of, user_of
from apps.connections import changes, standing
from apps.connections.forms import ConfinementForm, ConnectionForm, MailForm, ModelForm
from apps.core.errors import Forbidden, Invalid, NotFound
from apps.core.text import digest
from apps.fleets import needs, permissions, secret_values
from apps.fleets.models import Confinement, Fleet
from apps.llm import hosts
from apps.privacy import secrets
from apps.vault import connections, keys, loaded, store
from apps.vault.connections import Setting


def overview(request: HttpRequest) -> HttpResponse:
    administrator(request)
    users = _users_of_shared_secrets()
    context = {
        "model": standing.of(Setting.MODEL_KEY),
        "slack": standing.of(Setting.SLACK_BOT_TOKEN),
        "mail": standing.of(Setting.MAIL_SERVER),
        "shared": [(name, secret_values.confined_to(name), users[name]) for name in _shared_secrets()],
        "unreadable": store.unreadable(),
        "key_file": None if keys.in_environment() else keys.file(),
        "are_ignored": connections.are_ignored(),
    }
    return render(request, "connections/overview.html", context)


@sensitive_post_parameters()
def welcome(request: HttpRequest) -> HttpResponse:
    """What follows the first account."""
    user = administrator(request)
    if not hosts.missing_credentials() or settings.FLEETDASH_MODEL_HOST != "anthropic" or connections.are_ignored():
        return redirect("dashboard:home")
    if (form := submit(request, ModelForm, user)) is None:
        return redirect("dashboard:home")
    return render(request, "connections/welcome.html", {"form": form})


@sensitive_post_parameters()
def model(request: HttpRequest) -> HttpResponse:
    if (form := submit(request, ModelForm, administrator(request))) is None:
        return redirect(request.path)
    host = settings.FLEETDASH_MODEL_HOST
    at_a_cloud = {} if host == "anthropic" else {"cloud": host, "problem": hosts.missing_credentials()}
    return render(request, "connections/model.html", context_of(form) | at_a_cloud)


@sensitive_post_parameters()
def mail(request: HttpRequest) -> HttpResponse:
    if (form := submit(request, MailForm, administrator(request))) is None:
        return redirect(request.path)
    return render(request, "connections/mail.html", context_of(form))


def confinement(request: HttpRequest, name: str) -> HttpResponse:
    administrator(request)
    if name not in _shared_secrets():
        raise NotFound(_("The environment has no such secret."))
    slugs = secret_values.confined_to(name)
    initial = {"serves": "all" if slugs is None else "some", "fleets": slugs or [], "seen": digest(slugs)}
    form = ConfinementForm(request.POST or None, initial=initial)
    if form.is_valid():
        if form.cleaned_data["seen"] != initial["seen"]:
            raise loaded.Outdated
        fleets = form.cleaned_data["fleets"] if form.cleaned_data["serves"] == "some" else None
        secret_values.confine(name, fleets, actor=actor_of(request))
        messages.success(request, _("Saved. It applies from each fleet's next run."))
        return redirect("connections:overview")
    context = {"form": form, "name": name, "users": _users_of_shared_secrets()[name]}
    return render(request, "connections/confinement.html", context)


def administrator(request: HttpRequest) -> User:
    """It also reads the values anew, as another web process may just have changed them."""
    if not permissions.is_administrator(user := user_of(request)):
        raise Forbidden(_("Only an administrator can set up connections."))
    loaded.refresh()
    return user


def submit(request: HttpRequest, kind: type[ConnectionForm], user: User) -> ConnectionForm | None:
    """Does what a connection's buttons ask. Returns the form to show, or None once it is done."""
    do = request.POST.get("do")
    form = kind(request.POST if do == "save" else None, user)
    if do == "test":
        report = form.test_in_use(_setting(request, form))
    elif do == "remove":
        report = _remove(request, form)
    elif not (form.is_valid() and (report := form.save())):
        return form
    messages.add_message(request, messages.WARNING if form.failed_its_test else messages.SUCCESS, report)
    return None


def context_of(form: ConnectionForm) -> dict[str, Any]:
    parts = [standing.of(setting) for setting in form.parts]
    is_set = any(part.is_set for part in parts)
    return {"connection": form, "parts": parts, "is_set": is_set, "are_ignored": connections.are_ignored()}


def _setting(request: HttpRequest, form: ConnectionForm) -> Setting:
    setting = next((each for each in form.parts if each == request.POST.get("setting")), None)
    if setting is None or not standing.of(setting).is_set:
        raise Invalid(_("That is not set any more."))
    return setting


def _remove(request: HttpRequest, form: ConnectionForm) -> str:
    setting = _setting(request, form)
    changes.require_changeable(form.settings, request.POST.get("seen", ""))
    changes.store(dict.fromkeys([setting, *form.parts[setting]], ""), actor=actor_of(request))
    return _("Removed. The environment's applies again.") if standing.of(setting).is_set else _("Removed.")


def _shared_secrets() -> list[str]:
    return sorted({*secrets.in_environment(), *Confinement.objects.values_list("name", flat=True)})


def _users_of_shared_secrets() -> dict[str, list[str]]:
    users: dict[str, list[str]] = defaultdict(list)
    for fleet in Fleet.objects.filter(archived_at=None).order_by("slug"):
        for name in {name for _path, name in needs.secrets_named(fleet.spec)} - fleet.own_secrets().keys():
            users[name].append(fleet.slug)
    return users
