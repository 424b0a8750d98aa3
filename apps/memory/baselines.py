"""The pages against which `watch_page` finds changes. Each role has its own, so none swallows another's."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.text import digest
from apps.fleets.models import Role
from apps.memory.models import Snapshot
from apps.runs.models import Run
from apps.web.content import Format, Page, Selection, Wall


def published(run: Run, url: str) -> Page | None:
    """What the last successful run saw. A retry keeps its original's, unless an owner has accepted another since."""
    accepted = Q(accepted=True)
    if run.replay:
        original = run.original or run.replay.original
        accepted &= Q(published_at__lte=original.ended_at)
    return _newest(_of(run.role, url).filter(Q(published_at__lte=run.baseline_at) | accepted))


def staged(run: Run, url: str) -> Page | None:
    """What this run, or one of its callers, has seen itself."""
    return _newest(_of(run.role, url).filter(holder_id__in=run.lineage_ids))


def current(role: Role, url: str) -> Page | None:
    """What the role's next run will compare with."""
    return _newest(_of(role, url).filter(holder=None))


def accepted_at(role: Role) -> dict[str, datetime | None]:
    """When an owner last accepted a page, by address."""
    accepted = Snapshot.objects.filter(role=role, accepted=True).order_by("published_at")
    return dict(accepted.values_list("url", "published_at"))


def stage(run: Run, url: str, page: Page) -> None:
    _create(run.role, url, page, holder=run)


def accept(role: Role, url: str, page: Page, *, actor: Actor) -> None:
    """Makes a page that was taken for a wall the baseline. From then on, a wall of its kind is the page."""
    with write_transaction():
        _create(role, url, page, published_at=clock.now(), accepted=True)
        audit.record(actor, "baseline.accept", fleet=role.fleet.slug, subject=f"{role.name}: {url}")


def _of(role: Role, url: str) -> QuerySet[Snapshot]:
    return Snapshot.objects.filter(role=role, url_digest=digest(url))


def _create(role: Role, url: str, page: Page, **state: Any) -> None:
    details = {
        "url": page.url,
        "format": page.format,
        "parents": page.parents,
        "selection": asdict(page.selection),
        "wall": page.wall,
        "has_password_field": page.has_password_field,
        "rendered": page.rendered,
    }
    Snapshot.objects.create(role=role, url=url, url_digest=digest(url), text=page.text, details=details, **state)


def _newest(snapshots: QuerySet[Snapshot]) -> Page | None:
    snapshot = snapshots.order_by("published_at", "id").last()
    if snapshot is None:
        return None
    details = snapshot.details
    if details is None:
        return Page(snapshot.url, "", snapshot.text, is_legacy=True)
    selection = details["selection"]
    return Page(
        details["url"],
        "",
        snapshot.text,
        Format(details["format"]),
        parents=details["parents"],
        selection=Selection(selection["select"], tuple(selection["ignore"]), selection["render"]),
        wall=Wall(details["wall"]) if details["wall"] else None,
        has_password_field=details["has_password_field"],
        rendered=details["rendered"],
    )
