"""Prints the seconds that so many calls take to price: by the library, then by rates. Run by `pricing`."""

import sys
import time
from collections.abc import Callable

import django

MODEL = "claude-sonnet-5-5"


def main(calls: int) -> None:
    django.setup()
    from apps.llm.list_prices import ask_library, list_cost
    from apps.llm.usage import Usage

    usages = [Usage(fresh_input=500 + number % 4500, output=20 + number % 480) for number in range(calls)]

    def seconds(cost_of: Callable[[str, Usage], object]) -> float:
        cost_of(MODEL, usages[0])
        began = time.perf_counter()
        for usage in usages:
            cost_of(MODEL, usage)
        return time.perf_counter() - began

    print(seconds(ask_library), seconds(list_cost))


main(int(sys.argv[1]))
