"""Two people have the same tab open, and the second saves after the first."""

import pytest

from apps.backoffice.editors.overlay import laid_over
from tests.support.forms import Form


def two_forms(owner, fleet, tab):
    return [Form(owner, f"/admin/fleets/fleet/{fleet.pk}/change/?tab={tab}") for _ in range(2)]


def saved_after(told, fleet):
    assert "changed while you were editing" in told.text
    assert not told.send().errors
    fleet.refresh_from_db()
    return fleet.spec


def test_both_new_hooks_are_kept(owner, fleet):
    first, second = two_forms(owner, fleet, "hooks")
    first.add_row("hook", name="theirs", event="pre_tool_use", decision="deny").send({"hook-0-reason": "Pinned."})
    told = second.add_row("hook", name="mine", event="pre_tool_use", decision="ask").send()
    hooks = saved_after(told, fleet).hooks
    assert [hook.name for hook in hooks] == ["pin", "theirs", "mine"]
    assert hooks[0].reason == "Pinned."


def test_a_hook_that_the_first_removed_stays_removed(owner, fleet):
    first, second = two_forms(owner, fleet, "hooks")
    first.send({"hook-0-DELETE": "on"})
    told = second.add_row("hook", name="mine", event="pre_tool_use", decision="ask").send()
    assert [hook.name for hook in saved_after(told, fleet).hooks] == ["mine"]


@pytest.mark.parametrize(
    ("change", "budgets"),
    [
        ({"budget-1-amount": 1000}, [(5, None), (None, 1000)]),
        ({"budget-1-DELETE": "on"}, [(5, None)]),
        ({"budget-0-DELETE": "on", "budget-1-DELETE": "on"}, [(5, None)]),
    ],
)
def test_a_lowered_cap_outlives_the_other_edit(owner, fleet, change, budgets):
    first, second = two_forms(owner, fleet, "budgets")
    first.send({"budget-0-amount": 5})
    assert [(each.usd, each.tokens) for each in saved_after(second.send(change), fleet).budgets] == budgets


def test_an_older_page_does_not_switch_a_user_back_on(administrator, owner):
    url = f"/admin/accounts/user/{owner.user.pk}/change/"
    first, second = (Form(administrator, url).values for _ in range(2))
    del first["is_active"]
    administrator.post(url, first)
    answer = administrator.post(url, second | {"name": "Renamed"}, follow=True, headers={"Referer": url})
    assert "Not saved: this was changed after you opened the page." in answer.text
    owner.user.refresh_from_db()
    assert (owner.user.is_active, owner.user.name) == (False, "")


@pytest.mark.parametrize(
    ("newest", "base", "mine", "merged"),
    [
        (["a", "b"], ["a"], ["c"], ["b", "c"]),
        (["b"], None, ["c"], ["b", "c"]),
        (["a", "b"], ["a"], ["a", "b"], ["a", "b"]),
        (["a", "b", "c"], ["a", "b"], ["b", "a"], ["b", "a", "c"]),
        ([], [{"name": "a", "x": 1, "y": 1}], [{"name": "a", "x": 2, "y": 1}], [{"name": "a", "x": 2, "y": 1}]),
        ({"x": 2, "y": 2}, {"x": 1, "y": 1}, {"x": 3, "y": 1}, {"x": 3, "y": 2}),
    ],
)
def test_changes_are_laid_over_item_by_item(newest, base, mine, merged):
    assert laid_over(newest, base, mine) == merged
