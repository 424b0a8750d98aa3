"""How often is the first cause the planted one? Run it from a checkout: python -m benchmarks.diagnosis"""

import argparse
import os
import sys
from collections import Counter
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
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a database of its own, and no real key
    django.setup()
    return report(measure(options.each, options.healthy, options.seed))


def measure(each: int, healthy: int, seed: str) -> list["Result"]:
    from django.test.utils import setup_databases, teardown_databases

    from apps.diagnosis.causes import Code
    from benchmarks.diagnosis.cases import HEALTHY, play
    from tests.support.outside import Outside

    outside, databases = Outside(), setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    os.environ.update(ANTHROPIC_API_KEY="scripted", ANTHROPIC_BASE_URL=outside.url)
    results = []
    try:
        for code, times in (dict.fromkeys(Code.values, each) | {HEALTHY: healthy}).items():
            batch = [play(code, f"{seed}.{number}", outside) for number in range(times)]
            print(f"{code:22} {sum(result.is_right for result in batch):4} of {times}", flush=True)
            for wrong in (result for result in batch if not result.is_right):
                print(f"    seed {wrong.seed}: planted {wrong.planted}, answered {wrong.answered}: {wrong.summary}")
            results += batch
    finally:
        outside.close()
        teardown_databases(databases, verbosity=0)
    return results


def report(results: list["Result"]) -> int:
    faulty, healthy = [it for it in results if it.planted], [it for it in results if not it.planted]
    right, blamed = sum(it.is_right for it in faulty), sum(not it.is_right for it in healthy)
    print(f"\n{len(results)} fleets, {sum(it.runs for it in results):,} runs")
    print(f"Healthy chains not called healthy: {blamed} of {len(healthy)}")
    if faulty:
        # Names are drawn at random, so a constant guess names a place: the pipeline's first or last role.
        guesses = Counter((it.planted[0], place) for it in faulty if it.planted for place in it.places)
        [((code, place), hits)] = guesses.most_common(1)
        print(f"First code and role right: {right} of {len(faulty)} ({right / len(faulty):.1%})")
        print(f"Best constant guess ({code} in the {place} role): {hits} of {len(faulty)} ({hits / len(faulty):.1%})")
    return int(right < TARGET * len(faulty) or blamed > 0)


if __name__ == "__main__":
    sys.exit(main())
