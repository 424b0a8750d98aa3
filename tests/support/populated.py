"""A fleet with one of everything that has an address, and one caller of each kind."""

from types import SimpleNamespace

from django.conf import settings
from django.test import Client

from apps.accounts import sign_in_links
from apps.accounts.models import AuditEntry, Team, User
from apps.budgets.models import SharedBudget
from apps.erasure import erasures
from apps.evals import trials
from apps.fleets import definitions, tokens
from apps.fleets.spec import Destination
from apps.knowledge.documents import add_documents
from apps.llm.models import ModelPrice
from apps.memory.models import Version
from apps.outbox.models import Message
from apps.outbox.queueing import enqueue
from apps.replay import cases, changes, replays
from apps.replay.changes import Changes
from tests.support.crew import TESTER, Crew
from tests.support.outside import calls, says, tool

CONFIDENTIAL = "classified"  # in what only the fleet's people may see
FOR_OWNERS = "for-owners-only"  # in its secrets

PEOPLE = ["owner", "backup", "role owner", "owner of another role", "engineer", "viewer", "teammate", "outsider"]


def populate(outside):
    """Gives `ids`, to fill addresses with, and the `headers` by which each caller is known."""
    people = {name: User.objects.create_user(f"{name.replace(' ', '-')}@example.com", "x") for name in PEOPLE}
    people["administrator"] = User.objects.create_superuser("administrator@example.com", "x")
    fleet, ids = _worked_fleet(outside, people)
    other = Crew("other").apply({"clerk": {"prompt": "File."}}, owner=people["outsider"].email)
    fleet.team.members.add(people["teammate"])
    for level in ("engineer", "viewer"):
        fleet.memberships.create(user=people[level], level=level)

    headers = {name: _cookie_of(user) for name, user in people.items()} | {"signed out": {}}
    scopes = {f"{access} token": (access, fleet) for access in ("own", "run", "view", "ingest")}
    scopes |= {"administrator's token": ("own", None), "outsider's token": ("own", other)}
    for name, (access, scope) in scopes.items():
        text = tokens.create_token(CONFIDENTIAL if scope == fleet else name, access=access, fleet=scope, actor=TESTER)[
            1
        ]
        headers[name] = {"Authorization": f"Bearer {text}"}

    ids |= {
        "token": fleet.tokens.first().pk,
        "audit_entry": AuditEntry.objects.get(fleet="crew", action="fleet.apply").pk,
        "user": people["viewer"].pk,
        "team": Team.objects.create(name="spare").pk,
        "budget": SharedBudget.objects.create(usd=100).pk,
        "price": ModelPrice.objects.create(model="house-model", input=1, output=5).pk,
        "sign_in_link": sign_in_links.path_for(people["outsider"]),
        "password_link": sign_in_links.password_path_for(people["outsider"]),
        "first_user_link": sign_in_links.first_user_path(),
    }
    return SimpleNamespace(ids=ids, headers=headers)


def _worked_fleet(outside, people):
    crew = Crew()
    found = [tool("memory_write", key="notes/a", value=CONFIDENTIAL), tool("handoff_findings", note=CONFIDENTIAL)]
    scan = outside.role("scan", calls(*found), says(CONFIDENTIAL), memory={"write": ["notes"]}, knowledge=["faq"])
    scan |= {"owner": people["owner of another role"].email, "triggers": [{"webhook": "now", "secret": FOR_OWNERS}]}
    writer = outside.role("writer", says(CONFIDENTIAL), owner=people["role owner"].email)
    writer |= {"deliver": [{"email": "team@example.com"}], "evals": [{"name": "short", "check": "size(output) < 5"}]}
    writer["sources"] = ["http://127.0.0.1:1/"]
    asks = calls(tool("escalate", customer=CONFIDENTIAL, cause="A dispute.", recommendation="Pay."))
    fleet = crew.apply(
        {"scan": scan, "writer": writer, CONFIDENTIAL: outside.role("asker", asks, tools=["escalate"])},
        description=CONFIDENTIAL,
        owner=people["owner"].email,
        backup_owner=people["backup"].email,
        team="marketing",
        alerts=[{"webhook": outside.url + f"/{FOR_OWNERS}", "secret": FOR_OWNERS}],
        handoffs=[{"handoff": "findings", "producer": "scan", "consumer": "writer", "schema": {"note": "string"}}],
        outcomes={"briefing": {"role": "writer"}},
        tools={"lookup": {"http": {"url": outside.url + f"/{FOR_OWNERS}"}}},
    )
    add_documents(fleet, "faq", [("help.md", CONFIDENTIAL.encode())], actor=TESTER)
    crew.run("writer", CONFIDENTIAL, conversation="talk")
    crew.run("scan")
    to = Destination(email="new@example.com")
    enqueue(fleet, to, subject="Join", text="Join.", purpose="invitation", key="invited", link=f"/{FOR_OWNERS}/")
    crew.run(CONFIDENTIAL)
    definitions.edit(fleet, _replace_secrets, actor=TESTER)  # so that pages have such an edit to show
    call = crew.runs("scan")[0].calls.first()
    run = crew.runs("writer")[-1]
    return fleet, {
        "fleet": fleet.pk,
        "role": run.role_id,
        "contract": fleet.contracts.get().pk,
        "run": run.pk,
        "calling_run": call.run_id,
        "call": call.pk,
        "conversation": fleet.conversations.get().pk,
        "memory_version": Version.objects.get(key="notes/a").pk,
        "trace": run.trace_id,
        "span": crew.spans(run, kind="model")[0].span_id,
        "handoff": fleet.handoffs.get().pk,
        "approval": fleet.approvals.get().pk,
        "incident": fleet.incidents.get(kind="approval").pk,
        "message": Message.objects.get(run=run, purpose="delivery").pk,
        "replay": replays.start(changes.plan(run, Changes(roles={"writer": {"prompt": "Other."}})), actor=TESTER).pk,
        "case": cases.keep(run, CONFIDENTIAL, {"writer": "true"}, actor=TESTER).pk,
        "erasure": erasures.start(fleet, "A dispute", dry_run=True, actor=TESTER).pk,
        "trial": trials.start(run.role, writer | {"prompt": "A draft."}, actor=TESTER).pk,
    }


def _replace_secrets(definition):
    definition["roles"]["scan"]["triggers"][0]["secret"] += "-2"
    definition["roles"]["scan"]["deliver"] = [{"webhook": definition["alerts"][0]["webhook"]}]
    definition["alerts"][0] = {"webhook": definition["alerts"][0]["webhook"] + "-2"}


def _cookie_of(user):
    client = Client()
    client.force_login(user)
    return {"Cookie": f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"}
