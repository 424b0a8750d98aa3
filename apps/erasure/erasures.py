"""Asking for an erasure, and working it off. A request does as much as it has time for, and a worker the rest."""

import logging
import math
import time
import traceback
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.background import heartbeat
from apps.core import clock
from apps.core.db import OUTAGE, write_transaction
from apps.core.errors import Conflict
from apps.erasure.models import Erasure
from apps.erasure.needle import Needle
from apps.erasure.progress import Progress
from apps.erasure.sweep import Search, Sweep
from apps.fleets.models import Fleet
from apps.privacy import confidential

logger = logging.getLogger(__name__)

Status = Erasure.Status

SECONDS_IN_A_REQUEST = 3.0
SECONDS_BETWEEN_SAVES = 1  # of a search's progress, which renews its lease
SEARCH_KEPT = timedelta(hours=1)  # with its text, for the owner to export or confirm


class _Superseded(Exception):
    """Another worker has taken the erasure over, or it is gone."""


def start(fleet: Fleet, text: str, *, dry_run: bool, actor: Actor) -> Erasure:
    sealed = _cipher().encrypt(Needle(text).text.encode()).decode()
    with write_transaction():
        erasure = fleet.erasures.create(sealed_text=sealed, **_beginning(dry_run=dry_run, actor=actor))
        note(erasure, "erasure.search" if dry_run else "erasure.erase", actor=actor)
    return work_on(erasure, seconds=SECONDS_IN_A_REQUEST)


def confirm(erasure: Erasure, *, actor: Actor) -> Erasure:
    """Erases what a search was for, also where it has appeared since. Asking twice does it once."""
    with write_transaction():
        searched = Erasure.objects.filter(pk=erasure.pk, status=Status.FOUND)
        if searched.update(**_beginning(dry_run=False, actor=actor)):
            note(erasure, "erasure.erase", actor=actor)
    if _reloaded(erasure).status == Status.SEARCHING:
        raise Conflict(_("The search has not ended yet."))
    return work_on(erasure, seconds=SECONDS_IN_A_REQUEST)


def discard(erasure: Erasure) -> None:
    """Forgets a search, and its text."""
    with write_transaction():
        if not Erasure.objects.filter(pk=erasure.pk, status__in=(Status.SEARCHING, Status.FOUND)).delete()[0]:
            raise Conflict(_("This erasure has begun, and cannot be taken back."))


def note(erasure: Erasure, action: str, *, actor: Actor) -> None:
    audit.record(actor, action, fleet=erasure.fleet.slug, subject=str(erasure.pk))


def needle_of(erasure: Erasure) -> Needle:
    """The encrypted text is the marks' salt as well, since it is random, and is destroyed at the end."""
    try:
        return Needle(_cipher().decrypt(erasure.sealed_text).decode(), erasure.sealed_text.encode())
    except InvalidToken:
        raise Conflict(_("The text of this erasure is no longer kept. Search for it again.")) from None


def progress_of(erasure: Erasure) -> Progress:
    return Progress.model_validate(erasure.progress)


def due() -> QuerySet[Erasure]:
    """Those that nobody works on, and the searches whose time is up."""
    return Erasure.objects.filter(due_at__lte=clock.now())


def work_off() -> None:
    with write_transaction():
        due().filter(status=Status.FOUND).delete()
    while erasure := due().exclude(status=Status.FOUND).order_by("due_at").first():
        with suppress(Conflict):
            work_on(erasure)


def work_on(erasure: Erasure, *, seconds: float = math.inf) -> Erasure:
    """Unless someone else does. If the process dies, the lease runs out, and another goes on from the last save."""
    with write_transaction():
        waiting = due().filter(pk=erasure.pk, attempt=erasure.attempt).exclude(status=Status.FOUND)
        claimed = waiting.update(attempt=erasure.attempt + 1, due_at=heartbeat.lease_expiry())
    if claimed:
        erasure.attempt += 1
        with suppress(_Superseded), confidential.unrestricted():  # nobody is shown what it reads
            _Attempt(erasure).make(until=time.monotonic() + seconds)
    return _reloaded(erasure)


class _Attempt:
    def __init__(self, erasure: Erasure) -> None:
        self.erasure, self.progress, self.saved_at = erasure, progress_of(erasure), time.monotonic()

    def make(self, *, until: float) -> None:
        try:
            self._take_steps(until)
        except (_Superseded, *OUTAGE):
            raise
        except Exception as error:  # its message may quote the text
            where = "".join(traceback.format_tb(error.__traceback__))
            logger.error("An erasure failed in %s with %s\n%s", self.progress.table, type(error).__name__, where)
            why = str(error) if isinstance(error, Conflict) else _("An error inside fleetdash. Its log has more.")
            self.save(status=Status.FAILED, error=why, sealed_text="", ended_at=clock.now(), due_at=None)

    def _take_steps(self, until: float) -> None:
        erasure, needle = self.erasure, needle_of(self.erasure)
        if erasure.status == Status.SEARCHING:
            work = Search(erasure.fleet, needle, self.progress)
        else:
            actor = Actor(erasure.requested_by, erasure.requested_by_account)
            work = Sweep(erasure.fleet, needle, self.progress, actor=actor, save_progress=self.save)
        for _step in work.steps():
            if time.monotonic() >= until:
                return self.save(due_at=clock.now())
            if time.monotonic() >= self.saved_at + SECONDS_BETWEEN_SAVES:
                self.save()
        if erasure.status == Status.SEARCHING:
            return self.save(status=Status.FOUND, ended_at=clock.now(), due_at=clock.now() + SEARCH_KEPT)
        self._discard_searches_for(needle)
        self.progress.examples = {}
        return self.save(status=Status.ERASED, sealed_text="", ended_at=clock.now(), due_at=None)

    def _discard_searches_for(self, needle: Needle) -> None:
        for search in self.erasure.fleet.erasures.filter(status__in=(Status.SEARCHING, Status.FOUND)):
            with suppress(Conflict):
                if needle.is_in(needle_of(search).text):
                    discard(search)

    def save(self, **fields: Any) -> None:
        fields = {"progress": self.progress.model_dump(mode="json"), "due_at": heartbeat.lease_expiry(), **fields}
        with write_transaction():
            if not Erasure.objects.filter(pk=self.erasure.pk, attempt=self.erasure.attempt).update(**fields):
                raise _Superseded
        self.saved_at = time.monotonic()


def _beginning(*, dry_run: bool, actor: Actor) -> dict[str, Any]:
    asked = {"requested_by": actor.name, "requested_by_account": actor.user, "created_at": clock.now()}
    status = Status.SEARCHING if dry_run else Status.ERASING
    return asked | {"status": status, "progress": {}, "ended_at": None, "due_at": clock.now()}


def _reloaded(erasure: Erasure) -> Erasure:
    try:
        erasure.refresh_from_db()
    except Erasure.DoesNotExist:
        raise Conflict(_("This search has been discarded.")) from None
    return erasure


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("erasure", "text", algorithm="sha256").digest()))
