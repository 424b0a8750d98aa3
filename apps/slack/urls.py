from django.urls import path

from apps.slack import events_api

app_name = "slack"

urlpatterns = [
    path("slack/events", events_api.events, name="events"),
]
