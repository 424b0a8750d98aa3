from django.conf import settings

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def absolute(path: str) -> str:
    """A link that works outside the browser: in a terminal, a mail or Slack."""
    return (settings.FLEETDASH_URL or DEFAULT_ADDRESS) + path
