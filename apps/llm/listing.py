"""Asks the API for its list of models, and stores it. Only a worker does this, since it loads the SDK."""

import logging
from dataclasses import replace
from itertools import islice
from typing import Annotated, Literal

from django.conf import settings
from pydantic import BaseModel, Field

from apps.core import clock
from apps.core.db import release_connection, write_transaction
from apps.core.text import clip, one_line
from apps.llm import catalog, client, hosts
from apps.llm.catalog import Limits, Listed
from apps.llm.models import ModelList
from apps.privacy.secrets import mask

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20
PAGE_SIZE = 1000
PAGES_READ = 5

_Tokens = Annotated[int, Field(ge=0)]


class NoList(Exception):
    pass


class _Support(BaseModel):
    supported: bool


class _Effort(_Support):
    low: _Support | None = None
    medium: _Support | None = None
    high: _Support | None = None
    xhigh: _Support | None = None
    max: _Support | None = None

    def levels(self) -> tuple[str, ...]:
        """A level that the list is silent on is not ruled out."""
        ruled_out = {level for level, support in self if support == _Support(supported=False)}
        return tuple(level for level in catalog.EFFORTS if self.supported and level not in ruled_out)


class _ThinkingTypes(BaseModel):
    adaptive: _Support


class _Thinking(BaseModel):
    types: _ThinkingTypes


class _Capabilities(BaseModel):
    effort: _Effort | None = None
    thinking: _Thinking | None = None


class _Entry(BaseModel):
    """What is needed of the SDK's ModelInfo, which holds whatever was sent without checking it."""

    type: Literal["model"]  # a gateway's list in OpenAI's form lacks this, and need not name all that it serves
    id: str = Field(pattern=r"^[!-~]{1,200}$")
    max_input_tokens: _Tokens | None = None
    max_tokens: _Tokens | None = None
    capabilities: _Capabilities | None = None

    def limits(self) -> Limits:
        """What the entry leaves out stays as documented."""
        known = catalog.documented(self.id)
        limits = replace(
            known,
            context_window=self.max_input_tokens or known.context_window,
            max_output_tokens=self.max_tokens or known.max_output_tokens,
        )
        if self.capabilities and self.capabilities.effort:
            limits = replace(limits, efforts=self.capabilities.effort.levels())
        if self.capabilities and self.capabilities.thinking:
            limits = replace(limits, supports_adaptive_thinking=self.capabilities.thinking.types.adaptive.supported)
        return limits


def refresh() -> None:
    """After a failure the last list stays, and grows stale. One from another address or key goes at once."""
    source = catalog.source()
    with write_transaction():
        ModelList.objects.exclude(source=source).delete()
    release_connection()
    outcome: dict[str, object]
    try:
        outcome = {"limits": catalog.LISTED.dump_json(_fetch()).decode(), "fetched_at": clock.now(), "problem": ""}
    except NoList as problem:
        logger.info("There is no list of models. %s", problem)
        outcome = {"problem": str(problem)}
    with write_transaction():
        ModelList.objects.update_or_create(pk=1, defaults={"source": source, "tried_at": clock.now(), **outcome})


def _fetch() -> Listed:
    if settings.FLEETDASH_SIMULATED_MODEL:
        raise NoList("The simulated model has none.")
    if settings.FLEETDASH_MODEL_HOST != "anthropic":
        raise NoList(f"The host {settings.FLEETDASH_MODEL_HOST} has none.")
    if hosts.missing_credentials():
        raise NoList("The worker has no key.")
    client.preload()
    import anthropic

    api = hosts.client()
    assert isinstance(api, anthropic.Anthropic)
    try:
        pages = list(islice(api.models.list(limit=PAGE_SIZE, timeout=TIMEOUT_SECONDS).iter_pages(), PAGES_READ))
        entries = [_Entry.model_validate(info, from_attributes=True) for page in pages for info in page.data]
    except anthropic.APIStatusError as error:
        raise NoList(f"The API answered {error.status_code}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise NoList("The API's answer is not a list of models.") from error
    except Exception as error:  # each way of signing in has exceptions of its own
        raise NoList(f"The API could not be asked: {clip(one_line(mask(str(error))), 200)}") from error
    if not entries or pages[-1].has_next_page():
        raise NoList("The API's list is empty or has no end.")
    return {entry.id: entry.limits() for entry in entries}
