from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path

from apps.accounts.sign_in_links import PREFIXES, Purpose
from apps.backoffice.admin import site
from apps.backoffice.views import building, new_fleet, passwords, people, secrets, sources, watching
from apps.core.on_demand import on_demand

PROVIDER = "apps.backoffice.views.single_sign_on"
SIGN_IN_SETTINGS = "apps.backoffice.views.sign_in_settings.sign_in_settings"

pages = [
    path("new-fleet/", new_fleet.new_fleet, name="new_fleet"),
    path("new-fleet/blank/", new_fleet.blank, name="blank_fleet"),
    path("new-fleet/upload/", new_fleet.upload, name="upload_fleet"),
    path("new-fleet/watch/", watching.new_watched_fleet, name="new_watched_fleet"),
    path("new-fleet/<slug:template>/", new_fleet.from_template, name="from_template"),
    path("fleets/<slug:slug>/first-steps/", new_fleet.first_steps, name="first_steps"),
    path("fleets/<slug:slug>/watch/", watching.connect, name="connect"),
    path("fleets/<slug:slug>/watch/roles/", watching.choose_roles, name="choose_roles"),
    path("fleets/<slug:slug>/parts/", building.parts, name="parts"),
    path("fleets/<slug:slug>/parts/new-handoff/", building.new_handoff, name="new_handoff"),
    path("fleets/<slug:slug>/parts/new-tool/<slug:kind>/", building.new_tool, name="new_tool"),
    path("fleets/<slug:slug>/parts/tool/<slug:name>/", building.tool, name="tool"),
    path("fleets/<slug:slug>/parts/<slug:kind>/<slug:name>/remove/", building.remove, name="remove"),
    path("fleets/<slug:slug>/secrets/", secrets.secrets, name="secrets"),
    path("fleets/<slug:slug>/people/", people.people, name="people"),
    path("fleets/<slug:slug>/people/<int:pk>/", people.change_person, name="person"),
    path("fleets/<slug:slug>/roles/<slug:name>/sources/", sources.sources, name="sources"),
    path("fleets/<slug:slug>/roles/<slug:name>/sources/test/", sources.source, name="source"),
    path("sign-in-settings/", on_demand(SIGN_IN_SETTINGS), name="sign_in_settings"),
    path("sign-in/oidc/", login_not_required(on_demand(f"{PROVIDER}.start")), name="single_sign_on"),
    path("forgotten-password/", passwords.forgotten_password, name="forgotten_password"),
    path(f"{PREFIXES[Purpose.PASSWORD]}/<slug:secret>/", passwords.choose_password, name="choose_password"),
]

urlpatterns = [
    path("admin/", site.urls),
    path("", include((pages, "backoffice"))),
    re_path(  # allauth finds it by this name and argument
        r"^sign-in/(?P<provider_id>oidc)/callback/$",
        login_not_required(on_demand(f"{PROVIDER}.callback")),
        name="openid_connect_callback",
    ),
]
