"""The settings page. All fleets share the Slack app, so it is the administrators'."""

import uuid

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from apps.connections import views as connections
from apps.connections.forms import SlackForm
from apps.fleets.checks import slack_channels
from apps.fleets.fields import channel_id
from apps.fleets.spec import Destination
from apps.outbox import queueing
from apps.outbox.models import Message
from apps.slack import setup
from apps.validation.schemas import show
from apps.vault.connections import Setting

TESTS_SHOWN = 3


class ChannelForm(forms.Form):
    channel = forms.CharField(
        label="Channel ID or link",
        help_text="In Slack, right-click the channel and choose Copy link. Invite the app to the channel first.",
        widget=forms.TextInput({"placeholder": "C0123456"}),
    )

    def clean_channel(self) -> str:
        channel = channel_id(self.cleaned_data["channel"])
        if complaint := slack_channels.complaint(channel):
            raise forms.ValidationError(f"{show(channel)} {complaint}")
        return channel


@sensitive_post_parameters()
def slack_settings(request: HttpRequest) -> HttpResponse:
    user = connections.administrator(request)
    if (tokens := connections.submit(request, SlackForm, user)) is None:
        return redirect("slack:settings")
    form = ChannelForm(request.POST if "channel" in request.POST else None)
    if form.is_valid():
        queueing.enqueue(
            None,
            Destination(slack=form.cleaned_data["channel"]),
            subject="A test from fleetdash",
            text=f"{user} sent this to see whether fleetdash can post here.",
            purpose=Message.Purpose.TEST,
            key=f"test:{uuid.uuid4()}",
        )
        return redirect("slack:settings")
    usual = "events" if Setting.SLACK_SIGNING_SECRET.is_set and not Setting.SLACK_APP_TOKEN.is_set else "socket"
    by_events = request.GET.get("mode", usual) == "events"
    context = {
        "form": form,
        "by_events": by_events,
        "by_socket": not by_events,
        "manifest": setup.manifest(socket_mode=not by_events),
        "socket_mode": setup.socket_mode(),
        "events_api": setup.events_api(),
        "channels": setup.channels(),
        "tests": Message.objects.filter(fleet=None, purpose=Message.Purpose.TEST).order_by("-created_at")[:TESTS_SHOWN],
    }
    return render(request, "slack/settings.html", context | connections.context_of(tokens))


def identity(request: HttpRequest) -> HttpResponse:
    """Loaded after the page, which then never waits for Slack."""
    connections.administrator(request)
    return render(request, "slack/check.html", {"check": setup.posting()})
