"""What the carriers share. Each has `parts(message)`: the requests that deliver it, in order."""

from collections.abc import Callable

from django.utils.http import parse_http_date_safe

from apps.core import clock

# It runs in a thread with no database access, and may give the place of a post that can be changed later.
Part = Callable[[], dict[str, str] | None]

TIMEOUT_SECONDS = 20


class Undelivered(Exception):
    """Says why, to people. A permanent failure needs someone to fix it, so it is not tried again."""

    def __init__(self, reason: str, *, permanent: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.permanent = permanent
        self.retry_after = retry_after


def is_retryable(http_status: int) -> bool:
    return http_status >= 500 or http_status in (408, 425, 429)


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, given as a number or as a date."""
    if header.strip().isdecimal():
        return float(header)
    moment = parse_http_date_safe(header)
    return moment - clock.now().timestamp() if moment else 0
