"""The page texts against which `watch_page` finds changes. Each role has its own, so none swallows another's."""

from apps.core.text import digest
from apps.memory.models import Snapshot
from apps.runs.models import Run


def find(run: Run, url: str) -> str | None:
    """The text that the last successful run saw; on a first visit, what this run has seen itself."""
    snapshots = Snapshot.objects.filter(role=run.role, url_digest=digest(url)).values_list("text", flat=True)
    published = snapshots.filter(published_at__lte=run.baseline_at).order_by("published_at", "id").last()
    return published if published is not None else snapshots.filter(holder_id__in=run.lineage_ids).first()


def stage(run: Run, url: str, text: str) -> None:
    Snapshot.objects.create(role=run.role, url=url, url_digest=digest(url), text=text, holder=run)
