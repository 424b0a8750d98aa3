"""Whom to ask for what only an administrator may do."""

from apps.accounts.models import User

NAMED = 3


def names() -> list[str]:
    """Those who signed in most recently, as they are the likeliest to answer."""
    people = User.objects.filter(is_superuser=True, is_active=True, last_login__isnull=False)
    return [str(person) for person in people.order_by("-last_login")[:NAMED]]
