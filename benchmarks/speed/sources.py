"""Tracing an answer of 5,000 characters through a hand-off to its pages, in processor time."""

import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable

from benchmarks.speed.bench import Bench, report
from tests.support.outside import calls, says, tool
from tests.support.product import eventually

SIZES = (500_000, 1_000_000)
PAGE_CHARACTERS = 50_000
ANSWER_CHARACTERS = 5000
ROUNDS = 2
SYLLABLES = [consonant + vowel for consonant in "bdfgklmprstvz" for vowel in "aeiou"]


def _name(chance: random.Random) -> str:
    return "".join(chance.choices(SYLLABLES, k=3)).title()


WORDS = [_name(random.Random(seed)).lower() for seed in range(8000)]


def _news(chance: random.Random, price: int) -> str:
    return f"{_name(chance)} now charges {price} EUR for its {_name(chance)} plan, from {chance.randint(1, 28)} March."


def _prose(chance: random.Random) -> str:
    return " ".join(chance.choices(WORDS, k=30)) + "."


def _table(chance: random.Random) -> str:
    return "\n".join(
        f"| {_name(chance)} | {chance.randint(1, 9999)} | {chance.random() * 500:.2f} € |" for _ in range(8)
    )


def world(size: int, filler: Callable[[random.Random], str]) -> tuple[list[str], str]:
    """Pages, and an answer that repeats their statements, every fifth with another price."""
    chance = random.Random(1)
    pages, statements = [], []
    for _ in range(size // PAGE_CHARACTERS):
        page = ""
        while len(page) < PAGE_CHARACTERS:
            statements.append(news := _news(chance, chance.randint(10, 999)))
            page += f"{news}\n{filler(chance)}\n"
        pages.append(page)
    chosen = chance.sample(statements, 200)
    lines = [line if number % 5 else re.sub(r"\d+ EUR", r"1\g<0>", line) for number, line in enumerate(chosen)]
    return pages, "\n".join(lines)[:ANSWER_CHARACTERS].rpartition("\n")[0]


def measure(bench: Bench) -> None:
    product, outside = bench.fleetdash(FLEETDASH_PRIVATE_HOSTS="127.0.0.1"), bench.outside
    product.serve()
    run_ids = {}
    for kind, filler in {"prose": _prose, "tables": _table}.items():
        for size in SIZES:
            pages, answer = world(size, filler)
            urls = [outside.serve(f"/{n}", page, content_type="text/plain") for n, page in enumerate(pages)]
            script = calls(*(tool("fetch_page", url=url) for url in urls)), calls(tool("handoff_news", text=answer))
            roles = {
                "scan": outside.role("scan", *script, says("Done."), tools=["fetch_page"]),
                "writer": outside.role("writer", says(answer)),
            }
            fleet = f"{kind}-{size}"
            contract = {"handoff": "news", "producer": "scan", "consumer": "writer", "schema": {"text": "string"}}
            product.apply(fleet, roles, handoffs=[contract])
            product.start(fleet, "scan")
            path = f"/fleets/{fleet}/runs?role=writer&status=succeeded"
            [run] = eventually(lambda path=path: product.api("GET", path)["items"], seconds=180)
            run_ids[kind, size] = run["id"]
    product.close()

    code = f"from benchmarks.speed.sources import time_runs; time_runs({list(run_ids.values())})"
    command = [*product.program, "shell", "--no-imports", "--command", code]
    timed = json.loads(subprocess.check_output(command, env=product.environment | {"REDIS_URL": ""}))
    for kind in ("prose", "tables"):
        (seconds, statuses), (doubled, _) = (timed[run_ids[kind, size]] for size in SIZES)
        assert statuses.get("sourced", 0) > 100, f"The pages were not read: {statuses}"
        ratio = f"twice the sources take {doubled / seconds:.1f} times as long"
        report(f"{SIZES[0]:,} characters of {kind}", f"{seconds:.2f} s; {ratio}. {statuses}")


def time_runs(run_ids: list[str]) -> None:
    """In the product's own process."""
    from apps.provenance.tracing import trace
    from apps.runs.models import Run

    timed = {}
    for run in Run.objects.filter(id__in=run_ids):
        seconds = []
        for _ in range(ROUNDS):
            started = time.process_time()
            figures = trace(run, run.output)
            seconds.append(time.process_time() - started)
        timed[str(run.id)] = min(seconds), Counter("misquoted" if each.instead_of else each.status for each in figures)
    json.dump(timed, sys.stdout)
