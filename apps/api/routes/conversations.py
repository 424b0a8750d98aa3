from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from apps.api.access import actor, fleet_for
from apps.api.lists import Listing, Paging, listing
from apps.fleets.permissions import Action
from apps.runs import conversations
from apps.runs.models import Conversation

router = Router()


class ConversationOut(Schema):
    name: str
    role: str
    source: str | None
    created_at: datetime

    @staticmethod
    def resolve_role(conversation: Conversation) -> str:
        return conversation.role.name

    @staticmethod
    def resolve_source(conversation: Conversation) -> str | None:
        return conversation.source.name if conversation.source else None


class RestartIn(Schema):
    name: str


class ForkIn(RestartIn):
    turn: int | None = Field(None, description="Keep only this many turns. By default, all that have finished.")


@router.get("/fleets/{fleet}/conversations", response=Listing[ConversationOut])
def list_conversations(request: HttpRequest, fleet: str, query: Query[Paging]) -> Any:
    return listing(fleet_for(request, fleet).conversations.select_related("role", "source"), "-created_at", query)


@router.post("/fleets/{fleet}/conversations/{path:name}/fork", response={201: ConversationOut})
def fork_conversation(request: HttpRequest, fleet: str, name: str, body: ForkIn) -> Any:
    source = conversations.find(fleet_for(request, fleet, Action.RUN), name)
    return Status(201, conversations.fork(source, body.name, turn=body.turn, actor=actor(request)))


@router.post("/fleets/{fleet}/conversations/{path:name}/restart", response={201: ConversationOut})
def restart_conversation(request: HttpRequest, fleet: str, name: str, body: RestartIn) -> Any:
    """The new conversation's first run has the model summarise this one, and starts from that."""
    source = conversations.find(fleet_for(request, fleet, Action.RUN), name)
    return Status(201, conversations.restart(source, body.name, actor=actor(request)))
