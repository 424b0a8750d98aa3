from datetime import UTC, datetime, timedelta

import pytest

from apps.core import clock
from apps.core.errors import NotFound
from apps.engine.execution import execute
from apps.memory import access, eviction
from apps.memory.models import Version
from apps.runs.locking import locked_fleet
from apps.traces.reading import span_detail
from tests.support.crew import TESTER, claim_next, drain
from tests.support.outside import api_error, calls, says, tool


def write(key, value=1):
    return tool("memory_write", key=key, value=value)


def read(key):
    return tool("memory_read", key=key)


@pytest.fixture
def use(crew, outside):
    """Runs some memory calls, and gives their results. A failed one comes as an exception."""

    def run(*blocks, then=None, **keys):
        memory = {"write": ["mine"], "read": ["theirs"]}
        crew.apply({"a": outside.role("a", calls(*blocks), then or says("Done."), memory=memory)}, **keys)
        run.last = crew.run("a")
        results = outside.requests["a"][-1].results
        return [LookupError(result["content"]) if result["is_error"] else result["content"] for result in results]

    return run


def log(crew):
    return list(crew.fleet.memory_events.order_by("id").values_list("op", "key"))


def test_grants_match_whole_segments_and_every_access_is_logged(use, crew):
    use(write("mine/a"), read("mine/a"), read("theirs/x"), write("theirs/x"), write("mine2/a"), read("Mine/a"))
    assert log(crew) == [
        ("write", "mine/a"),
        ("read", "mine/a"),
        ("miss", "theirs/x"),
        ("denied", "theirs/x"),
        ("denied", "mine2/a"),
        ("denied", "Mine/a"),
    ]


@pytest.mark.parametrize("key", ["mine/../theirs/x", "mine//a", "mine/", "", "mine/" + "k" * 500])
def test_a_malformed_key_is_refused(use, crew, key):
    assert isinstance(use(write(key))[0], LookupError)
    assert not Version.objects.exists()


def test_an_oversized_value_is_refused(use):
    assert "at most 1,000,000" in str(use(write("mine/a", "é" * (access.MAX_VALUE_BYTES // 2 + 1)))[0])


@pytest.mark.parametrize("value", [None, False, 0, "", [], {"z": 1, "a": [1.5, "ü"]}])
def test_any_json_value_comes_back_as_it_was(use, crew, value):
    use(write("mine/a", value))
    assert repr(eviction.get(crew.fleet, "mine/a").version.value) == repr(value)


def test_a_listing_shows_only_what_the_role_may_read(use, crew, outside):
    crew.apply(
        {
            "b": outside.role(
                "b", calls(write("secret/a"), write("theirs/b")), says("Ok."), memory={"write": ["secret", "theirs"]}
            )
        }
    )
    crew.run("b")
    _, everything, other_case, denied = use(
        write("mine/c"), tool("memory_list"), *[tool("memory_list", prefix=p) for p in ("mine/C", "secret")]
    )
    assert (everything, other_case) == ('{"keys": ["mine/c", "theirs/b"]}', '{"keys": []}')
    assert isinstance(denied, LookupError)


def test_a_failed_run_publishes_nothing_and_the_log_keeps_its_write(use, crew):
    use(write("mine/a"), then=api_error(400, "invalid_request_error"))
    assert isinstance(use(read("mine/a"))[0], LookupError)
    assert (log(crew)[0], Version.objects.get().state) == (("write", "mine/a"), "rolled_back")


def test_a_read_links_to_the_write_that_it_saw(use, crew):
    use(write("mine/a", "old"))
    use(write("mine/a", "new"))
    [written] = crew.spans(use.last, kind="memory")
    assert use(read("mine/a")) == ["new"]
    [span] = crew.spans(use.last, kind="memory")
    detail = span_detail(span.fleet_id, span.trace_id, span.span_id)
    assert [tuple(link) for link in detail.links] == [(written.trace_id, written.span_id)]
    assert detail.attributes["fleetdash.memory.version"] == 2
    assert "conflict" not in dict(log(crew))


def test_week_and_date_are_those_of_the_fleets_zone(use, crew):
    with clock.travel(datetime(2027, 1, 3, 23, 30, tzinfo=UTC)):
        use(write("mine/{week}/{date}/{other}"), timezone="Europe/Berlin")
    assert crew.fleet.memory_entries.get().key == "mine/2027-W01/2027-01-04/{other}"


def test_an_expired_entry_is_evicted_before_the_read_that_misses_it(use, crew):
    use(write("mine/a"), memory={"mine": {"ttl": "1h"}})
    with clock.travel(timedelta(minutes=61)):
        use(read("mine/a"), memory={"mine": {"ttl": "1h"}})
    assert log(crew)[1:] == [("evict", "mine/a"), ("miss", "mine/a")]
    assert crew.fleet.memory_events.get(op="evict").detail == "mine keeps entries for 1h"


def test_a_listing_shows_no_expired_key_however_many_expire_at_once(use, crew, monkeypatch):
    monkeypatch.setattr(eviction, "BATCH", 2)
    use(*(write(f"mine/{number}") for number in range(5)), memory={"mine": {"ttl": "1h"}})
    with clock.travel(timedelta(hours=2)), locked_fleet(crew.fleet):
        assert access.list_keys(use.last, "mine", below_span="") == ([], False, {})
    assert crew.fleet.memory_events.filter(op="evict").count() == 5


def test_the_sweep_evicts_what_nobody_reads(use, crew):
    use(write("mine/short/a"), write("mine/b"), memory={"mine/short": {"ttl": "1h"}})
    with clock.travel(timedelta(minutes=61)):
        drain()
    assert [entry.key for entry in crew.fleet.memory_entries.all()] == ["mine/b"]


def test_a_full_namespace_loses_its_oldest_entries(use, crew):
    use(write("mine/a"), write("mine/b"), write("mine/c"), memory={"mine": {"max_entries": 2}})
    assert list(crew.fleet.memory_events.filter(op="evict").values_list("key", "reason")) == [("mine/a", "max_entries")]


def test_a_delete_is_an_eviction_and_numbering_goes_on(use, crew):
    use(write("mine/a"))
    eviction.delete(crew.fleet, "mine/a", actor=TESTER)
    with pytest.raises(NotFound):
        eviction.get(crew.fleet, "mine/a")
    use(write("mine/a"))
    assert eviction.get(crew.fleet, "mine/a").version.number == 2
    assert crew.fleet.memory_events.get(op="evict").detail == TESTER.name


def test_of_two_overlapping_runs_the_later_commit_wins_and_both_are_named(crew, outside):
    def script(request):
        return says("Ok.") if request.turn else calls(write("n/a", request.text))

    crew.apply({"a": outside.role("a", script, memory={"write": ["n"]})})
    first, second = crew.start("a", "first"), crew.start("a", "second")
    leases = [claim_next(), claim_next()]
    for lease in reversed(leases):
        execute(lease)
    conflict = crew.fleet.memory_events.get(op="conflict")
    assert (conflict.run_id, conflict.other_run_id) == (first.id, second.id)
    assert list(Version.objects.order_by("number").values_list("value", flat=True)) == ["second", "first"]
