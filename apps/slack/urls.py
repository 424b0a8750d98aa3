from django.urls import path

from apps.slack import events_api, views

app_name = "slack"

urlpatterns = [
    path("slack/events", events_api.events, name="events"),
    path("slack/", views.slack_settings, name="settings"),
    path("slack/identity/", views.identity, name="identity"),
]
