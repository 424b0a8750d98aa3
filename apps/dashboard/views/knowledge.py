"""The documents that roles search."""

from dataclasses import dataclass

from django.contrib import messages
from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import actor_of
from apps.core.errors import Invalid
from apps.core.text import clip, storable
from apps.dashboard import access, filtering, responses
from apps.dashboard.pager import paginate
from apps.fleets.models import Fleet
from apps.fleets.permissions import Action
from apps.knowledge import documents, formats
from apps.knowledge.models import Document
from apps.knowledge.search import search
from apps.privacy import confidential

MAX_QUERY_CHARACTERS = 500


@dataclass(frozen=True)
class CollectionRow:
    """A collection that holds documents, or that a role names."""

    name: str
    documents: int
    size: int
    roles: list[str]


def knowledge(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    collections = _collections(fleet)
    chosen = filtering.choice(request, "collection", collections)
    names = [chosen] if chosen else list(collections)
    rows = Document.objects.filter(collection__fleet=fleet, collection__name__in=names).select_related("collection")
    query = storable(request.GET.get("q", "")).strip()[:MAX_QUERY_CHARACTERS]
    context = {
        "collections": collections.values(),
        "chosen": chosen,
        "target": names[0] if len(names) == 1 else "",
        "page": paginate(request, rows, ("pk",) if confidential.is_barred(fleet.pk) else ("name", "pk")),
        "query": query,
        "query_limit": MAX_QUERY_CHARACTERS,
        "hits": search(fleet, names, query) if query else [],
        "uploads": request.session.pop(_uploads_session_key(fleet), []),
        "suffixes": ",".join(formats.READERS),
        "file_limit": formats.MAX_FILE_BYTES,
    }
    return render(request, "dashboard/knowledge/page.html", context)


@require_POST
def upload(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    name, files = request.POST.get("collection", "").strip(), request.FILES.getlist("files")
    if not files:
        raise Invalid(_("Choose at least one file."))
    contents = ((file.name or "", file.read(formats.MAX_FILE_BYTES + 1)) for file in files)
    uploads = documents.add_documents(fleet, name, contents, actor=actor_of(request))
    request.session[_uploads_session_key(fleet)] = [(clip(it.name, 100), it.refusal, it.replaced) for it in uploads]
    query = {"collection": name} if any(it.document for it in uploads) else {}
    return redirect(reverse("dashboard:knowledge", args=[slug], query=query))


@require_POST
def remove(request: HttpRequest, slug: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug, Action.MANAGE)
    collection, name = request.POST.get("collection", ""), request.POST.get("document", "")
    documents.remove_document(fleet, collection, name, actor=actor_of(request))
    messages.success(request, _("{name} is removed from {collection}.").format(name=name, collection=collection))
    return responses.back(request) if collection in _collections(fleet) else redirect("dashboard:knowledge", slug)


def _collections(fleet: Fleet) -> dict[str, CollectionRow]:
    stored = fleet.collections.values_list("name").annotate(Count("documents"), Sum("documents__size"))
    sizes = {name: (count, size or 0) for name, count, size in stored}
    roles = fleet.spec.roles
    names = sorted({*sizes, *(name for role in roles.values() for name in role.knowledge)})
    return {
        name: CollectionRow(name, *sizes.get(name, (0, 0)), [role for role in roles if name in roles[role].knowledge])
        for name in names
    }


def _uploads_session_key(fleet: Fleet) -> str:
    """Where what became of each file waits for the page after the upload."""
    return f"uploads:{fleet.slug}"
