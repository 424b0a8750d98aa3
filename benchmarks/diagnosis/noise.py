"""Things that go wrong and do no harm. None of them may be blamed."""

from collections.abc import Callable

from benchmarks.diagnosis.fleets import PAGE, World
from benchmarks.diagnosis.players import Player
from tests.support.outside import Raw, api_error, calls, in_order, says, tool

REFUSAL = says("", "refusal")


def earlier_week(world: World) -> None:
    """A chain before the one that is asked about, which half the time failed."""
    world.first.interruptions = [REFUSAL] if world.rng.random() < 0.5 else []
    world.run()


def overload(world: World, player: Player) -> None:
    player.interruptions += [api_error(529, "overloaded_error")] * world.rng.randint(1, 2)


def flaky_site(world: World, player: Player) -> None:
    url = world.outside.serve(f"/{player.name}/flaky", in_order(Raw("", 503), Raw(PAGE)))
    player.extra_turns += [calls(tool("fetch_page", url=url))] * 2


def repaired_handoff(world: World, player: Player) -> None:
    player.bad_payloads = world.rng.randint(1, 2) if player.contracts else 0


def sub_agent_asked_again(world: World, player: Player) -> None:
    if player.delegates:
        other = player.delegates[0]
        other.interruptions.insert(0, REFUSAL)
        player.extra_turns.append(calls(tool("delegate", role=other.name, task="A first try.")))


_IN_A_RUN: list[Callable[[World, Player], None]] = [overload, flaky_site, repaired_handoff, sub_agent_asked_again]


def add(world: World) -> None:
    for disturb in _IN_A_RUN:
        if world.rng.random() < 0.5:
            disturb(world, world.rng.choice(world.on_the_way))
    for player in world.side_branches + world.bystanders:
        player.always = world.rng.choice([REFUSAL, api_error(400, "invalid_request_error"), None])


def afterwards(world: World) -> None:
    """Runs that are newer than the chain, and no part of it."""
    for player in world.bystanders:
        world.crew.run(player.name)
    if world.rng.random() < 0.3:
        world.first.always = REFUSAL
        world.crew.run(world.first.name, trial=True)
