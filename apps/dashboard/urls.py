from django.urls import path

from apps.dashboard.views import (
    actions,
    alerts,
    approvals,
    compare,
    conversations,
    deliveries,
    handoffs,
    home,
    jump,
    knowledge,
    memory,
    outcome,
    overview,
    queue,
    role,
    runs,
    sources,
    spend,
    trace,
    why,
)

app_name = "dashboard"

FLEET = "fleets/<str:slug>"
ROLE = f"{FLEET}/roles/<str:name>"
HANDOFF = f"{FLEET}/handoffs/<uuid:handoff_id>"
CONVERSATION = f"{FLEET}/conversations/<int:conversation_id>"
RUN = "runs/<uuid:run_id>"
TRACE = f"{FLEET}/traces/<str:trace_id>"
SPAN = f"{TRACE}/spans/<str:span_id>"

urlpatterns = [
    path("", home.home, name="home"),
    path("alerts/", alerts.alerts, name="alerts"),
    path("alerts/<uuid:incident_id>/acknowledge/", alerts.acknowledge, name="acknowledge_alert"),
    path(f"{FLEET}/", overview.overview, name="overview"),
    path("jump/", jump.jump, name="jump"),
    path(f"{FLEET}/spend/", spend.spend, name="spend"),
    path(f"{FLEET}/spend.csv", spend.spend_csv, name="spend_csv"),
    path(f"{FLEET}/why/", why.why, name="why"),
    path(f"{FLEET}/traces/<str:trace_id>/why/", why.trace_why, name="trace_why"),
    path(f"{RUN}/why/", why.run_why, name="run_why"),
    path(f"{RUN}/dismiss/", why.dismiss, name="dismiss"),
    path(f"{RUN}/restore/", why.restore, name="restore_suspect"),
    path(f"{RUN}/follow/", sources.follow, name="follow"),
    path(f"{RUN}/spans/<str:span_id>/", sources.run_span, name="run_span"),
    path(f"{FLEET}/outcomes/<str:name>/", outcome.outcome, name="outcome"),
    path(f"{RUN}/rate/", outcome.rate, name="rate_run"),
    path(f"{FLEET}/deliveries/", deliveries.deliveries, name="deliveries"),
    path(f"{FLEET}/deliveries/<uuid:message_id>/send-again/", deliveries.send_again, name="send_again"),
    # Runs and traces
    path(f"{FLEET}/runs/", runs.runs, name="runs"),
    path(f"{FLEET}/traces/", runs.ingested_traces, name="traces"),
    path(f"{RUN}/", trace.run, name="run"),
    path(f"{RUN}/compare/", compare.compare, name="compare"),
    path(f"{TRACE}/", trace.trace, name="trace"),
    path(f"{TRACE}/otlp.json", trace.otlp, name="trace_otlp"),
    path(f"{SPAN}/", trace.trace, name="span"),
    path(f"{SPAN}/pane/", trace.pane, name="span_pane"),
    path(f"{SPAN}/messages/", trace.earlier_messages, name="span_messages"),
    path(f"{SPAN}/attributes/", trace.attributes, name="span_attributes"),
    path(f"{SPAN}/download/<str:part>/", trace.download, name="span_download"),
    # What waits
    path(f"{FLEET}/queue/", queue.queue, name="queue"),
    path(f"{FLEET}/approvals/", approvals.approvals, name="approvals"),
    path(f"{FLEET}/approvals/<uuid:approval_id>/", approvals.approval, name="approval"),
    path(f"{FLEET}/approvals/<uuid:approval_id>/correct/", approvals.correct, name="correct"),
    path(f"{FLEET}/approvals/<uuid:approval_id>/decide/", approvals.decide, name="decide"),
    path(f"{FLEET}/approvals/<uuid:approval_id>/download/", approvals.download, name="approval_download"),
    # What roles share
    path(f"{FLEET}/handoffs/", handoffs.handoffs, name="handoffs"),
    path(f"{HANDOFF}/", handoffs.handoff, name="handoff"),
    path(f"{HANDOFF}/download/", handoffs.download, name="handoff_download"),
    path(f"{FLEET}/contracts/<str:name>/", handoffs.contract, name="contract"),
    path(f"{FLEET}/memory/", memory.memory, name="memory"),
    path(f"{FLEET}/memory/entries/<path:key>", memory.entry, name="memory_entry"),
    path(f"{FLEET}/memory/versions/<int:version_id>/download/", memory.download, name="memory_download"),
    path(f"{FLEET}/memory/delete/", memory.delete, name="delete_memory"),
    path(f"{FLEET}/knowledge/", knowledge.knowledge, name="knowledge"),
    path(f"{FLEET}/knowledge/upload/", knowledge.upload, name="upload_documents"),
    path(f"{FLEET}/knowledge/remove/", knowledge.remove, name="remove_document"),
    # Roles and conversations
    path(f"{ROLE}/", role.role, name="role"),
    path(f"{ROLE}/chat/", conversations.chat, name="chat"),
    path(f"{FLEET}/conversations/", conversations.conversations, name="conversations"),
    path(f"{CONVERSATION}/", conversations.conversation, name="conversation"),
    path(f"{CONVERSATION}/fork/", conversations.branch, {"restart": False}, name="fork_conversation"),
    path(f"{CONVERSATION}/restart/", conversations.branch, {"restart": True}, name="restart_conversation"),
    path(f"{RUN}/turn/download/", conversations.download_turn, name="turn_download"),
    path(f"{RUN}/calls/<int:call_id>/", conversations.call, name="call"),
    # Buttons that many pages share
    path(f"{FLEET}/pause/", actions.set_fleet_paused, {"paused": True}, name="pause_fleet"),
    path(f"{FLEET}/resume/", actions.set_fleet_paused, {"paused": False}, name="resume_fleet"),
    path(f"{ROLE}/run/", actions.start_run, name="start_run"),
    path(f"{ROLE}/pause/", actions.set_role_paused, {"paused": True}, name="pause_role"),
    path(f"{ROLE}/resume/", actions.set_role_paused, {"paused": False}, name="resume_role"),
    path(f"{RUN}/cancel/", actions.cancel_run, name="cancel_run"),
    path(f"{RUN}/retry/", actions.retry_run, name="retry_run"),
    path(f"{FLEET}/retry/", actions.retry_runs, name="retry_runs"),
    path(f"{TRACE}/retry/", actions.retry_branches, name="retry_branches"),
    path(f"{TRACE}/cancel/", actions.cancel_branches, name="cancel_branches"),
    path(f"{RUN}/joins/<str:name>/start/", actions.start_join, name="start_join"),
    path(f"{HANDOFF}/deliver-again/", actions.deliver_again, name="deliver_again"),
    path(f"{HANDOFF}/release/", actions.release_handoff, name="release_handoff"),
]
