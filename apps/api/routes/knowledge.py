from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import File, Query, Router, Schema, Status, UploadedFile

from apps.api.access import actor, fleet_for
from apps.api.lists import Listing, Paging, listing
from apps.core.text import storable
from apps.fleets.permissions import Action
from apps.knowledge import documents
from apps.knowledge.formats import MAX_FILE_BYTES
from apps.knowledge.models import Document

router = Router()


class DocumentOut(Schema):
    name: str
    size: int
    uploaded_by: str
    uploaded_at: datetime


class UploadOut(Schema):
    name: str
    stored: bool
    replaced: bool
    refusal: str


class UploadsOut(Schema):
    files: list[UploadOut]


@router.get("/fleets/{fleet}/knowledge/{collection}", response=Listing[DocumentOut])
def list_documents(request: HttpRequest, fleet: str, collection: str, query: Query[Paging]) -> Any:
    rows = Document.objects.filter(collection__fleet=fleet_for(request, fleet), collection__name=storable(collection))
    return listing(rows.select_related("collection"), "-uploaded_at", query)


@router.post("/fleets/{fleet}/knowledge/{collection}", response=UploadsOut)
def upload_documents(request: HttpRequest, fleet: str, collection: str, files: File[list[UploadedFile]]) -> Any:
    """Each file is stored or refused on its own."""
    contents = ((file.name or "", file.read(MAX_FILE_BYTES + 1)) for file in files)
    owned = fleet_for(request, fleet, Action.MANAGE)
    uploads = documents.add_documents(owned, collection, contents, actor=actor(request))
    return {"files": [vars(upload) | {"stored": upload.document is not None} for upload in uploads]}


@router.delete("/fleets/{fleet}/knowledge/{collection}/{document}", response={204: None})
def remove_document(request: HttpRequest, fleet: str, collection: str, document: str) -> Any:
    documents.remove_document(fleet_for(request, fleet, Action.MANAGE), collection, document, actor=actor(request))
    return Status(204, None)
