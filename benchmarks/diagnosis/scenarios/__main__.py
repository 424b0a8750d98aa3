"""Does the diagnosis name each scenario's first cause? From a checkout: python -m benchmarks.diagnosis.scenarios"""

import argparse
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

import django

if TYPE_CHECKING:
    from apps.fleets.models import Fleet
    from benchmarks.diagnosis.scenarios.script import Scenario
    from tests.support.outside import Outside

SETS = ("support", "research", "finance", "incidents", "watching", "hiring", "freight", "desk")

Builders = dict[str, Callable[[], "Scenario"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="WORD", help="only scenarios with this in their name")
    parser.add_argument("--dry-run", action="store_true", help="only check that the chains happen as written")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a scratch database, and no real key
    django.setup()
    from django.test.utils import setup_databases, teardown_databases

    from tests.support.outside import Outside

    builders = {name: build for name, build in all_scenarios().items() if options.k in name}
    if not builders:
        parser.error(f"No scenario has {options.k!r} in its name.")
    outside, databases = Outside(), setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    os.environ.update(ANTHROPIC_API_KEY="scripted", ANTHROPIC_BASE_URL=outside.url)
    try:
        return run_all(builders, outside, dry_run=options.dry_run)
    finally:
        outside.close()
        teardown_databases(databases, verbosity=0)


def all_scenarios() -> Builders:
    """Each public function of a set's two modules is a scenario."""
    modules = [import_module(f"{__package__}.{name}{kind}") for name in SETS for kind in ("", "_sound")]
    return {
        f"{module.__name__.rpartition('.')[2]}.{name}": function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def run_all(builders: Builders, outside: "Outside", *, dry_run: bool) -> int:
    from benchmarks.diagnosis.scenarios.runner import NotAsWritten, run_scenario

    total: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    broken = False
    for number, (name, build) in enumerate(builders.items()):
        scenario = build()
        kind = "Faulty" if scenario.cause else "Sound"
        total[kind] += 1
        try:
            fleet = run_scenario(scenario, f"fleet-{number}", outside)
        except NotAsWritten as error:
            print(f"{name} did not happen as written: {error}", flush=True)
            broken = True
            continue
        if not dry_run and (miss := describe_miss(scenario, fleet)):
            print(f"{name}: {build.__doc__}\n{miss}\n", flush=True)
        else:
            passed[kind] += 1
    measure = "that happened as written" if dry_run else "diagnosed as labelled"
    for kind in ("Faulty", "Sound"):
        print(f"{kind} scenarios {measure}: {passed[kind]} of {total[kind]}")
    return int(broken)  # the score is a measure; the planted faults are the regression check


def describe_miss(scenario: "Scenario", fleet: "Fleet") -> str:
    """Empty if the diagnosis agrees with the label."""
    from apps.diagnosis.explain import explain_outcome
    from benchmarks.diagnosis.scenarios.script import OUTCOME

    explanation = explain_outcome(fleet, OUTCOME)
    first = next(((str(cause.role), str(cause.code)) for cause in explanation.causes), None)
    if first == scenario.cause:
        return ""
    return f"  Labelled {scenario.cause}, answered {first}.\n  {explanation.verdict}: {explanation.summary}"


if __name__ == "__main__":
    sys.exit(main())
