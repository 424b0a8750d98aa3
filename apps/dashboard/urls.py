from django.urls import path

from apps.dashboard.views import actions, deliveries, home, outcome, overview, why

app_name = "dashboard"

FLEET = "fleets/<str:slug>"
ROLE = f"{FLEET}/roles/<str:name>"
HANDOFF = f"{FLEET}/handoffs/<uuid:handoff_id>"
RUN = "runs/<uuid:run_id>"

urlpatterns = [
    path("", home.home, name="home"),
    path(f"{FLEET}/", overview.overview, name="overview"),
    path(f"{FLEET}/why/", why.why, name="why"),
    path(f"{FLEET}/traces/<str:trace_id>/why/", why.trace_why, name="trace_why"),
    path(f"{RUN}/why/", why.run_why, name="run_why"),
    path(f"{FLEET}/outcomes/<str:name>/", outcome.outcome, name="outcome"),
    path(f"{FLEET}/deliveries/", deliveries.deliveries, name="deliveries"),
    path(f"{FLEET}/deliveries/<uuid:message_id>/send-again/", deliveries.send_again, name="send_again"),
    # Buttons that many pages share
    path(f"{FLEET}/pause/", actions.set_fleet_paused, {"paused": True}, name="pause_fleet"),
    path(f"{FLEET}/resume/", actions.set_fleet_paused, {"paused": False}, name="resume_fleet"),
    path(f"{ROLE}/run/", actions.start_run, name="start_run"),
    path(f"{ROLE}/pause/", actions.set_role_paused, {"paused": True}, name="pause_role"),
    path(f"{ROLE}/resume/", actions.set_role_paused, {"paused": False}, name="resume_role"),
    path(f"{RUN}/cancel/", actions.cancel_run, name="cancel_run"),
    path(f"{RUN}/retry/", actions.retry_run, name="retry_run"),
    path(f"{HANDOFF}/deliver-again/", actions.deliver_again, name="deliver_again"),
    path(f"{HANDOFF}/release/", actions.release_handoff, name="release_handoff"),
]
