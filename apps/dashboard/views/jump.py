from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.accounts.signed_in import user_of
from apps.core.text import storable
from apps.dashboard import jump_search
from apps.fleets import permissions
from apps.memory.models import MAX_KEY_LENGTH
from apps.privacy import confidential


def jump(request: HttpRequest) -> HttpResponse:
    text, current = storable(request.GET.get("q", "")).strip()[:MAX_KEY_LENGTH], request.GET.get("fleet", "")
    fleets = list(permissions.visible_fleets(user_of(request)).defer("last_applied").order_by("slug"))
    confidential.enter(*fleets)
    context = {"results": jump_search.find(user_of(request), fleets, text, current=current), "text": text}
    context["current"] = current if any(fleet.slug == current for fleet in fleets) else ""
    return render(request, "dashboard/jump/results.html", context)
