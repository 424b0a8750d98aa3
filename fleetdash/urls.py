from django.urls import include, path

urlpatterns = [
    path("", include("apps.api.urls")),
    path("", include("apps.accounts.urls")),
    path("", include("apps.backoffice.urls")),
    path("", include("apps.dashboard.urls")),
    path("", include("apps.slack.urls")),
    path("connections/", include("apps.connections.urls")),
    path("demo/", include("apps.demo.urls")),
]

handler400 = "apps.dashboard.views.errors.bad_request"
handler500 = "apps.dashboard.views.errors.server_error"
