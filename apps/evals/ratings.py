"""People's opinions of an answer. They are shown beside the scores, and never mixed into them."""

from typing import Any

from apps.accounts import audit
from apps.accounts.audit import Actor
from apps.core import clock
from apps.core.db import write_transaction
from apps.core.errors import Conflict, Invalid
from apps.core.text import storable
from apps.evals.models import Rating
from apps.fleets.models import ApiToken
from apps.fleets.permissions import Principal
from apps.runs.models import Run

MAX_NOTE_LENGTH = 2000


def rate(run: Run, rater: Principal, good: bool, note: str = "") -> Rating:
    """A second rating by the same person or token takes the place of the first."""
    if not run.is_finished:
        raise Conflict(f"This run is still {run.status}, so there is no answer to rate yet.")
    note = storable(note.strip())
    if len(note) > MAX_NOTE_LENGTH:
        raise Invalid(f"The note has {len(note):,} characters; a rating takes at most {MAX_NOTE_LENGTH:,}.")
    by: dict[str, Any] = {"token" if isinstance(rater, ApiToken) else "user": rater}
    with write_transaction():
        before = run.ratings.filter(**by).values("good", "note").first()
        after = {"good": good, "note": note}
        if before == after:  # a repeated request is no news
            return run.ratings.get(**by)
        rating, _ = run.ratings.update_or_create(**by, defaults={**after, "at": clock.now()})
        actor = Actor(rating.rater, rater.maker) if isinstance(rater, ApiToken) else Actor.of(rater)
        audit.record(actor, "run.rate", fleet=run.fleet.slug, subject=str(run.id), before=before, after=after)
    return rating
