from allauth.account.views import reauthenticate
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path

from apps.accounts import views
from apps.accounts.sign_in_links import PREFIXES, Purpose
from apps.core.on_demand import on_demand

CODES = "apps.accounts.code_views"

pages = [
    path("sign-out/", login_not_required(views.SignOut.as_view()), name="sign_out"),
    path("profile/", views.profile, name="profile"),
    path(f"{PREFIXES[Purpose.SIGN_IN]}/<slug:secret>/", views.sign_in_link, name="sign_in_link"),
    path(f"{PREFIXES[Purpose.FIRST_USER]}/<slug:secret>/", views.first_user, name="first_user"),
]

# allauth finds its pages by these names, outside any namespace.
urlpatterns = [
    path("", include((pages, "accounts"))),
    path("sign-in/", views.SignIn.as_view(), name="account_login"),
    path("sign-in/code/", login_not_required(on_demand(f"{CODES}.sign_in_code")), name="mfa_authenticate"),
    path("profile/confirm/password/", reauthenticate, name="account_reauthenticate"),
    path("profile/confirm/code/", on_demand(f"{CODES}.confirm_code"), name="mfa_reauthenticate"),
    path("profile/codes/on/", on_demand(f"{CODES}.turn_on"), name="mfa_activate_totp"),
    path("profile/codes/off/", on_demand(f"{CODES}.turn_off"), name="mfa_deactivate_totp"),
    path("profile/codes/recovery/", on_demand(f"{CODES}.recovery_codes"), name="mfa_view_recovery_codes"),
    path("profile/codes/recovery/new/", on_demand(f"{CODES}.new_recovery_codes"), name="mfa_generate_recovery_codes"),
]
