"""The Outcome page: the answer as a document, and its archive."""

from datetime import UTC, datetime
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.signed_in import user_of
from apps.core import clock, cron
from apps.core.errors import Forbidden, Invalid, NotFound
from apps.dashboard import access, filtering, statuses
from apps.dashboard.responses import back_with, download
from apps.dashboard.unchanged import skipped_while_unchanged
from apps.diagnosis import outcomes
from apps.diagnosis.assessment import Assessment
from apps.diagnosis.expectations import Expectation
from apps.diagnosis.records import Records
from apps.diagnosis.tallies import Tallies
from apps.evals import ratings
from apps.fleets import permissions
from apps.followup import reviews
from apps.privacy import confidential
from apps.runs.labels import Label

ARCHIVE_PAGE_SIZE = 12


@skipped_while_unchanged
def outcome(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    fleet = access.fleet_for(request, slug)
    expectation, chain, before = Expectation.of_outcome(fleet, name), filtering.chain(request), _before(request)
    records = Records(fleet)  # the archive reads its chains at once, and the one that is shown is usually among them
    archive, older = outcomes.archive(fleet, expectation, before=before, limit=ARCHIVE_PAGE_SIZE, records=records)
    if chain:
        shown = outcomes.of_chain(fleet, expectation, chain, records)
    else:
        shown = outcomes.newest(fleet, expectation, records)
    if "download" in request.GET and shown.run:
        confidential.require_readable(shown.run)
        return download(shown.run.output, f"{name}-{shown.run.short_id}")
    look = statuses.of_outcome(shown)
    held = shown.held_answer
    query = {"outcome": name, "chain": str(chain)} if chain else {"outcome": name}
    context = {
        "expectation": expectation,
        "shown": shown,
        "look": look,
        "tallies": None if shown.is_withheld else Tallies.of(shown.lineage),
        "notice_tone": "info" if look.tone == "idle" else look.tone,
        "why_url": reverse("dashboard:why", args=[slug], query=query),
        "pinned": chain is not None,
        "archive": [(assessment, statuses.of_outcome(assessment)) for assessment in archive],
        "before": before,
        "older": older.isoformat() if older else "",
        "due": cron.describe(expectation.due) if expectation.due else "",
        "next_due": cron.next_tick(expectation.due, fleet.zone, clock.now()) if expectation.due else None,
        "ratings": list(shown.run.ratings.select_related("user", "token").order_by("at")) if shown.run else [],
        "rated_bad": shown.run and shown.run.id in shown.lineage.records.rated_bad,
        "longest_note": ratings.MAX_NOTE_LENGTH,
        "held": held,
        "settled": not (shown.lineage.is_under_way or (held and held.is_waiting)),
        "findings": _findings(shown),
    }
    return render(request, "dashboard/outcome/page.html", context)


@require_POST
def rate(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Whoever may read an answer may say what they think of it."""
    run, opinion = access.run_for(request, run_id), request.POST.get("opinion")
    if Label.CONFIDENTIAL in run.labels and not permissions.may_read_confidential(user_of(request), run.fleet):
        raise Forbidden(_("This answer is confidential, so only those who may read it can rate it."))
    if opinion not in ("good", "bad"):
        raise Invalid(_("A rating is either good or bad."))
    reviews.rate(run, user_of(request), opinion == "good", request.POST.get("note", ""))
    return back_with(request, _("Your rating is saved."))


def _findings(shown: Assessment) -> tuple[object, ...]:
    """What a reader must not take from a page that has been open for long. The archive and the times may lag."""
    answer = shown.run and (shown.run.id, shown.run.output)
    return shown.start and shown.start.id, answer, shown.state, [cause.code for cause in shown.causes]


def _before(request: HttpRequest) -> datetime | None:
    text = request.GET.get("before")
    try:
        return datetime.fromisoformat(text).astimezone(UTC) if text else None
    except (ValueError, OverflowError):
        raise NotFound(_("The link to that page of the archive is not valid.")) from None
