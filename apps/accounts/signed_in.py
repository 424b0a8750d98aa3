"""Who is asking, for a page that is behind the sign-in."""

from typing import cast

from django.http import HttpRequest

from apps.accounts.audit import Actor
from apps.accounts.models import User


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def actor_of(request: HttpRequest) -> Actor:
    return Actor.of(user_of(request))
