from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from apps.accounts import views
from apps.accounts.sign_in_links import PREFIXES, Purpose

app_name = "accounts"
urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="sign_in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign_out"),
    path("profile/", views.profile, name="profile"),
    path(f"{PREFIXES[Purpose.SIGN_IN]}/<slug:secret>/", views.sign_in_link, name="sign_in_link"),
    path(f"{PREFIXES[Purpose.FIRST_USER]}/<slug:secret>/", views.first_user, name="first_user"),
]
