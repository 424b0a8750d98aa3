from typing import Any

from django.http import HttpRequest
from ninja import Query, Router, Schema

from apps.api.access import fleet_for
from apps.api.lists import Listing, Paging, listing
from apps.evals import scores
from apps.evals.tally import Tally
from apps.fleets.models import RoleVersion

router = Router()


class TallyOut(Schema):
    passed: int
    graded: int
    ungraded: int
    runs: int
    percent: int | None
    worst_check: str | None


class ScoreOut(TallyOut):
    role: str
    role_version: int
    summary: str
    model_judged: TallyOut
    rated_good: int
    rated_bad: int
    errors: dict[str, str]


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
