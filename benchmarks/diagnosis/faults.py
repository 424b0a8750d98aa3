"""One way to plant each cause, in the world and never in the records.

Each takes a player on the way to the outcome, runs the fleet, and returns the player in which the fault arose. It
raises `DoesNotFit` for a fleet whose shape has no place for it.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from apps.engine import controls, leases
from apps.memory import eviction
from apps.outbox import courier
from benchmarks.diagnosis.fleets import World
from benchmarks.diagnosis.noise import REFUSAL
from benchmarks.diagnosis.players import Player
from tests.support.crew import TESTER, drain, tick
from tests.support.outside import Answer, Raw, api_error, calls, says, tool

Fault = Callable[[World, Player], Player]


class DoesNotFit(Exception):
    pass


def source_unreachable(world: World, player: Player) -> Player:
    for url in world.rng.sample(player.pages, world.rng.randint(1, len(player.pages))):
        world.outside.serve(url.removeprefix(world.outside.url), "", status=world.rng.choice([403, 404, 503, 200]))
    return _run_spoilt(world, player)


def tool_failed(world: World, player: Player) -> Player:
    _give_a_tool(world, player, status=500)
    return _run_spoilt(world, player)


def contract_changed(world: World, _: Player) -> Player:
    producer = _one_of(world, world.pipeline[:-1])
    world.apply()
    world.contract_of(producer)["schema"] = {"items": ["string"], "severity": "integer"}
    return _run(world, producer)


def contract_violated(world: World, _: Player) -> Player:
    producer = _one_of(world, world.pipeline[:-1])
    producer.bad_payloads = 3
    return _run(world, producer)


def handoff_missing(world: World, _: Player) -> Player:
    producer = _one_of(world, world.pipeline[:-1])
    producer.contracts, producer.bad_payloads = [], 0
    return _run(world, producer)


def memory_evicted(world: World, _: Player) -> Player:
    reader = _one_of(world, [player for player in world.pipeline if player.reads])
    namespace, by_hand = reader.reads.partition("/")[0], world.rng.random() < 0.5
    world.keys["memory"] = {namespace: {"ttl": "90d" if by_hand else "1h"}}
    world.run_up_to(reader)
    if by_hand:
        key = world.crew.fleet.memory_entries.filter(key__startswith=f"{namespace}/").latest("published_at").key
        eviction.delete(world.crew.fleet, key, actor=TESTER)
    world.skip(timedelta(hours=2))
    drain()
    return reader


def memory_never_written(world: World, player: Player) -> Player:
    player.reads = player.reads.replace("notes", "note") or "archive/notes"
    player.definition["memory"]["read"].append("archive")
    return _run(world, player)


def memory_denied(world: World, player: Player) -> Player:
    if player.writes:
        player.definition["memory"]["write"] = ["elsewhere"]
        player.writes_when_empty = True
    else:
        player.extra_turns.append(calls(tool("memory_read", key="payroll/salaries")))
    return _run_spoilt(world, player)


def queue_blocked(world: World, player: Player) -> Player:
    hog = _one_of(world, world.bystanders)
    world.keys["limits"]["max_parallel_runs"] = 1
    world.run_up_to(player)
    controls.set_role_paused(world.crew.fleet, player.name, True, actor=TESTER)
    assert leases.claim(world.crew.start(hog.name).id, "busy")
    controls.set_role_paused(world.crew.fleet, player.name, False, actor=TESTER)
    return player


def budget_exceeded(world: World, player: Player) -> Player:
    world.keys["budgets"] = [{"tokens": 50, "per": world.rng.choice(["run", "month"]), "role": player.name}]
    return _run(world, player)


def timed_out(world: World, player: Player) -> Player:
    player.definition["timeout"] = "0.2s"
    player.interruptions.clear()  # a back-off that does not fit the time left is the model's error
    return _run_answering(world, player, says("Too late.", delay=2))


def hook_denied(world: World, player: Player) -> Player:
    _give_a_hook(world, player, "deny")
    return _run_spoilt(world, player)


def approval_pending(world: World, player: Player) -> Player:
    if player.contracts:
        world.contract_of(player)["approval"] = True
    else:
        _give_a_hook(world, player, "ask")
    return _run(world, player)


def model_error(world: World, player: Player) -> Player:
    errors = [api_error(529, "overloaded_error"), api_error(401, "authentication_error")]
    return _run_answering(world, player, world.rng.choice(errors))


def model_refused(world: World, player: Player) -> Player:
    return _run_answering(world, player, REFUSAL)


def output_truncated(world: World, player: Player) -> Player:
    return _run_answering(world, player, says("It begins and", "max_tokens"))


def loop_detected(world: World, player: Player) -> Player:
    return _run_answering(world, player, calls(tool("fetch_page", url=player.pages[0])))


def max_turns(world: World, player: Player) -> Player:
    player.definition["max_turns"] = 1
    return _run(world, player)


def depth_exceeded(world: World, _: Player) -> Player:
    limit = max(world.depths.values()) - 1
    callers = [player for player in world.on_the_way if player.delegates and world.depths[player.name] == limit]
    world.keys["limits"]["max_delegation_depth"] = limit
    return _run_spoilt(world, _one_of(world, callers if len(callers) == 1 else []))


def role_changed(world: World, player: Player) -> Player:
    world.run()
    world.calm_down()
    player.definition["prompt"] = f"You play {player.name}. Be brief."
    player.spoilt = True
    for other in world.pipeline:
        other.passes_on_junk = True  # an empty hand-off would be a quiet week
        other.writes_when_empty = True
    return _run(world, player)


def role_paused(world: World, player: Player) -> Player:
    player.definition["paused"] = True
    if player is not world.first:
        return _run(world, player)
    _pass_a_tick(world)
    tick()
    return player


def schedule_missed(world: World, _: Player) -> Player:
    _pass_a_tick(world)
    return world.first


def no_worker(world: World, player: Player) -> Player:
    world.run_up_to(player)
    return player


def delivery_failed(world: World, _: Player) -> Player:
    world.last.definition["deliver"] = [{"webhook": world.outside.serve("/inbox", status=world.rng.choice([410, 500]))}]
    world.run()
    courier.send_due()
    return world.last


def _one_of(world: World, players: list[Player]) -> Player:
    if not players:
        raise DoesNotFit
    return world.rng.choice(players)


def _run(world: World, player: Player) -> Player:
    world.run()
    return player


def _run_spoilt(world: World, player: Player) -> Player:
    """Mostly the player then has nothing to show. Otherwise it soldiers on, and the outcome is there."""
    player.spoilt = world.rng.random() < 0.75
    return _run(world, player)


def _run_answering(world: World, player: Player, answer: Answer | Raw) -> Player:
    player.always = answer
    return _run(world, player)


def _give_a_tool(world: World, player: Player, **answer: Any) -> None:
    world.keys["tools"] = {"lookup": world.outside.http_tool("lookup", {"id": "integer"}, **answer)}
    player.definition["tools"].append("lookup")
    player.extra_turns.append(calls(tool("lookup", id=7)))


def _give_a_hook(world: World, player: Player, decision: str) -> None:
    _give_a_tool(world, player)
    world.keys["hooks"] = [{"name": "guard", "event": "pre_tool_use", "tool": "lookup", "decision": decision}]


def _pass_a_tick(world: World) -> None:
    world.first.definition["triggers"] = [{"cron": "0 9 * * *"}]
    world.apply()
    world.skip(timedelta(days=1, minutes=1))
