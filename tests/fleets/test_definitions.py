import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection

from apps.accounts.audit import Actor
from apps.accounts.models import AuditEntry, User
from apps.core import clock
from apps.fleets.definitions import Conflict, InvalidDefinition, apply_file, edit, export
from apps.fleets.models import ContractVersion, Fleet, Role, RoleVersion, Schedule

pytestmark = pytest.mark.django_db
ACTOR = Actor("an engineer", is_administrator=True)
ROLES = {"scanner": {"prompt": "Scan.", "triggers": [{"cron": "0 9 * * *"}]}, "b": {"prompt": "Write."}}
HANDOFF = {"handoff": "found", "producer": "scanner", "consumer": "b", "schema": {"summary": "string", "n": "number"}}


def apply(*, force=False, dry_run=False, scanner=None, **keys):
    roles = ROLES | {"scanner": ROLES["scanner"] | (scanner or {})}
    content = json.dumps({"fleet": "f", "roles": roles, "handoffs": [HANDOFF]} | keys)
    return apply_file(content, actor=ACTOR, force=force, dry_run=dry_run)


def in_browser(**keys):
    return edit(Fleet.objects.get(), lambda definition: definition["roles"]["scanner"].update(keys), actor=ACTOR)


def counts():
    return Fleet.objects.get().revision, RoleVersion.objects.count(), ContractVersion.objects.count()


def scanner():
    return Role.objects.get(name="scanner").current.spec


def test_only_a_change_of_meaning_makes_a_version():
    fleet = apply().fleet
    assert not apply_file(export(fleet), actor=ACTOR).changed
    assert not apply(scanner={"timeout": "600s"}, limits={"max_parallel_runs": 3}).changed
    assert not apply(handoffs=[HANDOFF | {"schema": {"n": "number", "summary": "string"}}]).changed
    assert counts() == (1, 2, 1)
    apply(scanner={"paused": True, "owner": "a@example.com"})
    assert counts() == (2, 2, 1)
    apply(scanner={"prompt": "Look."}, handoffs=[HANDOFF | {"schema": {"n": "integer"}}])
    assert counts() == (3, 3, 2)


def test_the_order_of_roles_and_fields_survives_the_database():
    apply()
    assert list(Fleet.objects.get().spec.roles) == ["scanner", "b"]
    assert list(ContractVersion.objects.get().schema["properties"]) == ["summary", "n"]


def test_a_dry_run_tells_the_changes_and_leaves_nothing():
    assert apply(dry_run=True, owner="a@example.com").changed
    assert (Fleet.objects.count(), User.objects.count(), AuditEntry.objects.count()) == (0, 0, 0)
    apply()
    assert apply(dry_run=True, scanner={"max_turns": 5}).changes == ["Changed roles.scanner.max_turns: 50 → 5"]
    assert Fleet.objects.get().spec.roles["scanner"].max_turns == 50


def test_what_is_left_out_is_archived_and_comes_back_with_its_history():
    apply()
    assert apply(roles={"b": ROLES["b"]}, handoffs=[]).changes == ["Archived roles.scanner", "Archived handoffs.found"]
    assert Role.objects.get(archived=True).name == "scanner"
    assert ContractVersion.objects.get().contract.archived
    assert not Schedule.objects.exists()
    apply()
    assert counts() == (3, 2, 1)
    assert (Role.objects.filter(archived=True).count(), Schedule.objects.count()) == (0, 1)


def test_owners_are_found_or_invited_and_the_change_is_audited():
    known = User.objects.create_user("known@example.com", "a password")
    apply()
    fleet = apply(owner="Known@Example.com", backup_owner="new@example.com", team="Sales").fleet
    assert (fleet.owner, fleet.backup_owner.is_invited, fleet.team.name) == (known, True, "Sales")
    entry = AuditEntry.objects.latest("pk")
    assert (entry.actor, entry.before.get("team"), entry.after["team"]) == ("an engineer", None, "Sales")


def test_a_due_tick_survives_an_edit_but_moves_with_the_zone():
    apply()
    due = Schedule.objects.get().next_at
    with clock.travel(timedelta(days=2)):
        apply(scanner={"prompt": "Look."})
        assert Schedule.objects.get().next_at == due
        apply(timezone="Asia/Tokyo")
        assert Schedule.objects.get().next_at > clock.now()
    assert (due.hour, Schedule.objects.get().next_at.hour) == (9, 0)


def test_a_browser_edit_survives_files_that_leave_its_field_alone():
    apply()
    in_browser(prompt="Edited.")
    for turns in (5, 6):
        assert "Kept the browser's edit of roles.scanner.prompt" in apply(scanner={"max_turns": turns}).changes
        assert (scanner().prompt, scanner().max_turns) == ("Edited.", turns)


@pytest.mark.parametrize("timeout", ["5m", "10m"])
def test_a_field_changed_on_both_sides_is_a_conflict_even_if_the_file_spells_the_default(timeout):
    apply()
    in_browser(timeout="20m", prompt="Edited.")
    with pytest.raises(Conflict, match=f"roles.scanner.timeout: the browser has '20m', the file has '{timeout}'"):
        apply(scanner={"timeout": timeout})
    assert scanner().timeout == timedelta(minutes=20)
    apply(scanner={"timeout": timeout}, force=True)
    assert (scanner().as_meant()["timeout"], scanner().prompt) == (timeout, "Edited.")


def test_the_same_change_twice_or_an_untouched_default_is_no_conflict():
    apply()
    in_browser(prompt="Same.", max_turns=50)
    apply(scanner={"prompt": "Same.", "max_turns": 5})
    assert scanner().max_turns == 5


def test_named_items_merge_by_name():
    first, second = ({"name": name, "event": "pre_tool_use", "decision": "ask"} for name in "ab")
    fleet = apply(hooks=[first]).fleet
    edit(fleet, lambda definition: definition["hooks"][0].update(decision="deny"), actor=ACTOR)
    hooks = apply(hooks=[second, first | {"reason": "Why."}]).fleet.spec.hooks
    assert [(hook.name, hook.decision, hook.reason) for hook in hooks] == [("b", "ask", ""), ("a", "deny", "Why.")]


def test_a_file_that_breaks_a_browser_edit_is_a_conflict():
    apply()
    in_browser(delegates=["b"])
    without_b = {"roles": {"scanner": ROLES["scanner"]}, "handoffs": []}
    with pytest.raises(Conflict, match="'b' is not a role"):
        apply(**without_b)
    assert apply(**without_b, force=True).fleet.spec.roles["scanner"].delegates == []


def test_an_edit_is_validated_as_a_file_is():
    apply()
    with pytest.raises(InvalidDefinition) as caught:
        in_browser(max_turns=0, tools=["ghost"])
    assert [problem.path[2:] for problem in caught.value.problems] == [("max_turns",), ("tools", 0)]
    with pytest.raises(InvalidDefinition, match="'f' is not the fleet that is being changed, 'g'"):
        apply_file(export(Fleet.objects.get()), actor=ACTOR, slug="g")
    assert counts() == (1, 2, 1)


def test_an_unset_secret_is_a_warning_and_a_set_one_is_never_exported(monkeypatch):
    alerts = [{"webhook": "https://example.com/${HOOK}"}]
    assert "FLEETDASH_SECRET_HOOK is not set" in apply(alerts=alerts).changes[-1]
    monkeypatch.setenv("FLEETDASH_SECRET_HOOK", "hunter22")
    applied = apply(alerts=alerts)
    assert applied.changes == []
    assert "https://example.com/${HOOK}" in export(applied.fleet)


@pytest.mark.django_db(transaction=True)
def test_racing_applies_take_turns():
    def race(number):
        try:
            return apply(scanner={"prompt": f"Prompt {number}"}, owner="a@example.com").fleet.revision
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(race, range(4))) == [1, 2, 3, 4]
    assert scanner().prompt == Fleet.objects.get().spec.roles["scanner"].prompt
