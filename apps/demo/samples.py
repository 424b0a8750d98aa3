"""The sample fleets, and the user who owns them."""

from pathlib import Path

from django.conf import settings

from apps.accounts.audit import Actor
from apps.accounts.models import User
from apps.core.db import write_transaction
from apps.engine.triggers import start_run
from apps.fleets import definitions
from apps.fleets.models import Fleet
from apps.knowledge.documents import add_documents
from apps.runs.models import Run
from apps.runs.states import Trigger

WATCHLIST, SUPPORT, RESEARCH, LEADS = "competitor-watchlist", "support", "research", "leads"
SCAN, RESPONDER = "competitor-watchlist-scan", "slack-question-responder"
OWNER_EMAIL, BACKUP_EMAIL = "owner@demo.example", "backup@demo.example"

FIRST_RUNS = {WATCHLIST: (SCAN, ""), LEADS: ("intake", "Go through the new leads.")}  # the role, and its input

_OWNERS = f"\nowner: {OWNER_EMAIL}\nbackup_owner: {BACKUP_EMAIL}\n"
_FAQ = Path(__file__).parent / "world" / "faq"


def owner() -> User:
    """Has no password, and signs in with the link that each start prints."""
    existing = User.objects.filter(email=OWNER_EMAIL).first()
    return existing or User.objects.create_superuser(OWNER_EMAIL, name="Demo owner")


def file_of(slug: str) -> str:
    return (settings.RESOURCES / "examples" / f"{slug}.yaml").read_text() + _OWNERS


def start(fleet: Fleet, actor: Actor) -> Run:
    """Begins the chain that leads to its outcome."""
    role, text = FIRST_RUNS[fleet.slug]
    return start_run(fleet, role, Trigger.MANUAL, text, actor=actor)


def install() -> None:
    """Adds the sample fleets that are not there. Those that are keep their edits."""
    actor = Actor.of(owner())
    if not User.objects.filter(email=BACKUP_EMAIL).exists():
        User.objects.create_user(BACKUP_EMAIL, name="Demo backup")
    for slug in (WATCHLIST, SUPPORT, RESEARCH, LEADS):
        if Fleet.objects.filter(slug=slug).exists():
            continue
        with write_transaction():
            fleet = definitions.apply_file(file_of(slug), actor=actor).fleet
            if slug == SUPPORT:
                add_documents(fleet, "faq", [(page.name, page.read_bytes()) for page in _FAQ.iterdir()], actor=actor)
