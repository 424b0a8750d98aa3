from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt

from apps.api import otlp, views
from apps.api.app import api, with_json_405
from apps.core.on_demand import on_demand


def for_programs(patterns: list[URLPattern]) -> list[URLPattern]:
    """These routes know their callers by token or signature, and never by a session's cookie."""
    for pattern in patterns:
        pattern.callback = login_not_required(csrf_exempt(with_json_405(pattern.callback)))
    return patterns


routes, app, namespace = api.urls
# Ninja's own view of the root only raises a 404 page, but it needs the name to find its prefix.
patterns = [route for route in routes if isinstance(route, URLPattern) and route.name != "api-root"]
patterns.append(path("", views.no_such_route, name="api-root"))

urlpatterns = [
    path("api/v1/", (for_programs(patterns), app, namespace)),
    *for_programs(
        [
            re_path(r"^api/", views.no_such_route, name="no_such_api_route"),
            path("v1/traces", otlp.export, {"signal": "traces"}, name="otlp"),
            path("v1/logs", otlp.export, {"signal": "logs"}, name="otlp_logs"),
            path("v1/metrics", otlp.export, {"signal": "metrics"}, name="otlp_metrics"),
            path("metrics", on_demand("apps.api.metrics.metrics"), name="metrics"),
            path("mcp", views.mcp, name="mcp"),
            path("healthz", views.health, name="health"),
            path("hooks/<fleet>/<name>", views.webhook, name="webhook"),
        ]
    ),
]
