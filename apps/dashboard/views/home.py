from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.dashboard import access
from apps.fleets import permissions


def home(request: HttpRequest) -> HttpResponse:
    fleets = permissions.visible_fleets(access.user_of(request)).order_by("slug")
    return render(request, "dashboard/home/page.html", {"fleets": fleets})
