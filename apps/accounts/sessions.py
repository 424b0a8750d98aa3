"""How a browser gets signed in, and what its session remembers of that."""

from datetime import timedelta

from allauth.account.utils import perform_login
from django.contrib import auth, messages
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from apps.accounts import audit, codes, throttle
from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core import clock

RESCUE_LASTS = timedelta(hours=1)
RECENT = timedelta(minutes=5)

_WAY, _AT, _APP = "signed_in_by", "signed_in_at", "authenticator_app"


class Way(TextChoices):
    PASSWORD = "password", "a password"
    PROVIDER = "provider", "single sign-on"
    LINK = "link", "a link from the server"
    RESCUE = "rescue", "a link from the server, without a code"


def begin(request: HttpRequest, user: User, way: Way, *, then: str) -> HttpResponse:
    """Asks for a code if they have codes, signs them in, and leads to `then`."""
    if request.user.is_authenticated:
        auth.logout(request)
    return perform_login(request, user, redirect_url=then, signal_kwargs={"way": way})


def begin_by_link(request: HttpRequest, user: User, *, then: str) -> HttpResponse:
    """Whoever can print such a link has the database too. So an administrator's asks for no code."""
    if not user.is_administrator:
        return begin(request, user, Way.LINK, then=then)
    auth.login(request, user)
    has_codes = codes.app_of(user) is not None
    _remember(request, Way.RESCUE, app=None)
    record(request, user, "user.sign_in", str((Way.RESCUE if has_codes else Way.LINK).label))
    if has_codes:
        messages.info(request, _("The link asked for no code. If you lost your phone, turn codes off in your profile."))
    return redirect(then)


def began(request: HttpRequest, user: User, way: Way) -> None:
    """After every step of `begin` has been passed."""
    app = codes.app_of(user)
    _remember(request, way, app=app)
    record(request, user, "user.sign_in", f"{way.label} and a code" if app else str(way.label))


def record(request: HttpRequest, user: User, action: str, how: str = "") -> None:
    audit.record(Actor.of(user), action, subject=user.email, note=_from_where(request, how))


def record_refusal(request: HttpRequest, address: str, why: str) -> None:
    audit.record(audit.SYSTEM, "user.sign_in_refused", subject=address, note=_from_where(request, why))


def way_of(request: HttpRequest) -> Way:
    return Way(request.session.get(_WAY, Way.PASSWORD))


def passed_provider(request: HttpRequest) -> None:
    """So that the session outlives the switching off of passwords."""
    if way_of(request) == Way.PASSWORD:
        request.session[_WAY] = Way.PROVIDER


def app_of(request: HttpRequest) -> int | None:
    """The authenticator app whose code this session gave."""
    return request.session.get(_APP)


def set_app(request: HttpRequest, app: int | None) -> None:
    request.session[_APP] = app


def renew(request: HttpRequest) -> None:
    """They have just shown who they are."""
    request.session[_AT] = clock.now().timestamp()


def is_recent(request: HttpRequest) -> bool:
    return _began_within(request, RECENT)


def is_rescue(request: HttpRequest) -> bool:
    return way_of(request) == Way.RESCUE and _began_within(request, RESCUE_LASTS)


def _began_within(request: HttpRequest, span: timedelta) -> bool:
    return request.session.get(_AT, 0) > (clock.now() - span).timestamp()


def _remember(request: HttpRequest, way: Way, *, app: int | None) -> None:
    request.session.update({_WAY: way, _APP: app})
    renew(request)


def _from_where(request: HttpRequest, what: str) -> str:
    return ", ".join(filter(None, [what, f"from {throttle.address_of(request)}"]))
