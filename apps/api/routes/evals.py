from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import ConfigDict, Field, StrictBool

from apps.api.access import fleet_for, run_for, token_of
from apps.api.lists import Listing, Paging, listing
from apps.evals import scores
from apps.evals.tally import Tally
from apps.fleets.models import RoleVersion
from apps.fleets.permissions import Action
from apps.followup import reviews

router = Router()


class TallyOut(Schema):
    passed: int
    graded: int
    ungraded: int
    runs: int
    percent: int | None = Field(description="An ungraded check counts as not passed. An ungraded judge is left out.")
    worst_check: str | None = Field(description="The eval that failed most often.")


class ScoreOut(TallyOut):
    role: str
    role_version: int
    summary: str
    model_judged: TallyOut
    rated_good: int
    rated_bad: int
    errors: dict[str, str] = Field(description="For each eval that left a run ungraded, the latest reason.")


class RatingIn(Schema):
    model_config = ConfigDict(extra="forbid")

    good: StrictBool
    note: str | None = None


class RatingOut(Schema):
    run_id: UUID
    good: bool
    note: str
    at: datetime


@router.post("/runs/{run_id}/rating", response=RatingOut)
def rate_run(request: HttpRequest, run_id: str, body: RatingIn) -> Any:
    """A token has one rating for a run, and a second takes its place. 409 while the run is not finished."""
    return reviews.rate(run_for(request, run_id, Action.RUN), token_of(request), body.good, body.note or "")


@router.get("/fleets/{fleet}/evals", response=Listing[ScoreOut])
def list_scores(request: HttpRequest, fleet: str, query: Query[Paging]) -> Any:
    """One item for each version that was graded in the last 14 days. Judges are counted apart from checks."""
    return listing(scores.scored_versions(fleet_for(request, fleet)), "-created_at", query, _present)


def _present(versions: list[RoleVersion]) -> list[dict[str, Any]]:
    return [
        {
            "role": score.version.role.name,
            "role_version": score.version.number,
            **_counts(score.checks),
            "summary": score.sentence,
            "model_judged": _counts(score.judges),
            "rated_good": score.rated_good,
            "rated_bad": score.rated_bad,
            "errors": {one.name: one.error for one in score.evals if one.error},
        }
        for score in scores.of_versions(versions)
    ]


def _counts(tally: Tally) -> dict[str, Any]:
    counts = {name: getattr(tally, name) for name in ("passed", "graded", "ungraded", "runs", "percent")}
    return counts | {"worst_check": tally.worst}
