from typing import Any

from django import urls


def reverse(name: str, **arguments: Any) -> str:
    """A link to a page that does not exist yet leads home."""
    try:
        return urls.reverse(name, **arguments)
    except urls.NoReverseMatch:
        return urls.reverse("dashboard:home")
