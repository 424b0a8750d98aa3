from django.contrib import messages
from django.http import HttpRequest

from apps.fleets.definitions import Applied


def report(request: HttpRequest, applied: Applied, saved: str = "Saved.") -> None:
    messages.success(request, saved if applied.changed else "Nothing had changed.")
    for line in applied.changes:
        if line.startswith("Warning: "):
            messages.warning(request, line.removeprefix("Warning: "))
