from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access


def overview(request: HttpRequest, slug: str) -> HttpResponse:
    access.fleet_for(request, slug)
    return render(request, "dashboard/overview/page.html")
