"""How often is the first cause the planted one? Run it from a checkout: python -m benchmarks.diagnosis"""

import argparse
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TYPE_CHECKING

import django

if TYPE_CHECKING:
    from benchmarks.diagnosis.cases import Result

TARGET = 0.98


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=13, help="faulty chains for each cause code")
    parser.add_argument("--healthy", type=int, default=100)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes, each with a database of its own")
    options = parser.parse_args()
    _set_up_django()
    from apps.diagnosis.causes import Code
    from benchmarks.diagnosis.cases import HEALTHY

    times = dict.fromkeys(Code.values, options.each) | {HEALTHY: options.healthy}
    cases = [(code, f"{options.seed}.{number}") for code in times for number in range(times[code])]
    shares = [cases[job :: options.jobs] for job in range(options.jobs)]
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        return report([result for share in pool.map(measure, shares) for result in share])


def _set_up_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a scratch database, and no real key
    django.setup()


def measure(cases: list[tuple[str, str]]) -> list["Result"]:
    _set_up_django()
    from django.test.utils import setup_databases, teardown_databases

    from benchmarks.diagnosis.cases import run_case
    from tests.support.outside import Outside

    outside, databases = Outside(), setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    os.environ.update(ANTHROPIC_API_KEY="scripted", ANTHROPIC_BASE_URL=outside.url)
    results = []
    try:
        for code, seed in cases:
            results.append(result := run_case(code, seed, outside))
            miss = f"\nSeed {seed}: planted {result.planted}, answered {result.answered}. {result.summary}\n"
            print("." if result.is_right else miss, end="", flush=True)
    finally:
        outside.close()
        teardown_databases(databases, verbosity=0)
    return results


def report(results: list["Result"]) -> int:
    faulty, healthy = [it for it in results if it.planted], [it for it in results if not it.planted]
    right, blamed = sum(it.is_right for it in faulty), sum(not it.is_right for it in healthy)
    print()
    for code, planted in Counter(it.planted[0] for it in faulty if it.planted).items():
        print(f"{code:22} {sum(it.is_right for it in faulty if it.planted and it.planted[0] == code):4} of {planted}")
    print(f"\n{len(results)} fleets, {sum(it.runs for it in results):,} runs")
    print(f"Healthy chains not called healthy: {blamed} of {len(healthy)}")
    if faulty:
        # Names are drawn at random, so a constant guess names a position: the pipeline's first or last role.
        guesses = Counter((it.planted[0], position) for it in faulty if it.planted for position in it.positions)
        (code, position), hits = next(iter(guesses.most_common(1)), (("any", "first"), 0))
        print(f"First code and role right: {right} of {len(faulty)} ({right / len(faulty):.1%})")
        print(
            f"Best constant guess ({code} in the {position} role): {hits} of {len(faulty)} ({hits / len(faulty):.1%})"
        )
    return int(right < TARGET * len(faulty) or blamed > 0)
