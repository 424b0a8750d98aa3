from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.views import LoginView
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from apps.accounts import codes, forms, providers, rules, sessions, sign_in_links, throttle, users
from apps.accounts.sessions import Way
from apps.accounts.sign_in_links import DeadLink, Purpose
from apps.accounts.signed_in import user_of


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = forms.SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {
            "nobody_yet": not sign_in_links.anyone_can_sign_in(),
            "passwords_work": rules.passwords_work(),
            "has_provider": bool(providers.public_part()),
        }

    def form_invalid(self, form: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form), status=throttle.status_of(form))


class SignOut(LogoutView):
    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated:
            sessions.record(request, request.user, "user.sign_out")
        return super().post(request, *args, **kwargs)


def by_link(view: Callable[[HttpRequest, str], HttpResponse]) -> Callable[..., HttpResponse]:
    @login_not_required
    @never_cache
    @sensitive_post_parameters()
    @wraps(view)
    def guarded(request: HttpRequest, secret: str) -> HttpResponse:
        try:
            return view(request, secret)
        except DeadLink:
            return render(request, "accounts/dead_link.html", status=404)

    return guarded


@by_link
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = sign_in_links.find(Purpose.SIGN_IN, secret)
    except DeadLink:
        if request.user.is_authenticated:  # a second click, in the browser that the first one signed in
            return redirect(next_page(request))
        raise
    if request.method == "HEAD":  # a link checker
        return HttpResponse()
    assert link.user is not None
    sign_in_links.use(link)
    throttle.forgive(link.user.email)
    return sessions.begin_by_link(request, link.user, then=next_page(request))


@by_link
def first_user(request: HttpRequest, secret: str) -> HttpResponse:
    link = sign_in_links.find(Purpose.FIRST_USER, secret)
    form = forms.FirstUserForm(request.POST or None)
    if form.is_valid():
        user = users.create_first_user(link, **form.cleaned_data)
        return sessions.begin(request, user, Way.PASSWORD, then=reverse("connections:welcome"))
    return render(request, "accounts/first_user.html", {"form": form})


@sensitive_post_parameters()
def profile(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    changing_password = "new_password" in request.POST
    if changing_password:
        rules.require_passwords()
    initial = {"name": user.name, "away_until": user.away_until if user.is_away else None}
    details = forms.ProfileForm(None if changing_password else request.POST or None, initial=initial)
    password = forms.ChangePasswordForm(user, data=request.POST if changing_password else None)
    if details.is_valid():
        users.update_profile(user, **details.cleaned_data)
        messages.success(request, "Saved.")
    elif password.is_valid():
        users.change_password(user, password.cleaned_data["new_password"])
        auth.update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed, and your other browsers are signed out.")
    else:
        context = {"details": details, "password": password if rules.passwords_work() else None}
        return render(request, "accounts/profile.html", context | {"has_codes": codes.app_of(user) is not None})
    return redirect("accounts:profile")


def next_page(request: HttpRequest) -> str:
    path = request.GET.get("next", "")
    is_ours = path.startswith("/") and url_has_allowed_host_and_scheme(path, allowed_hosts=None)
    return path if is_ours else settings.LOGIN_REDIRECT_URL
