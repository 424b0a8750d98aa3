"""What a list costs as it grows: in statements and processor time, which other work on the machine hardly moves."""

import json
import subprocess

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.leads import ENRICHED, LEADS, REFUSED, given
from tests.support.outside import Answer, ModelRequest, Raw, calls, says, tool

SMALL, LARGE = 100, 1000
FAILING_SHARE = 10  # one in so many


def measure(bench: Bench) -> None:
    for database in (SQLITE, POSTGRES):
        product, role = bench.fleetdash(database), bench.outside.role
        product.serve()
        product.apply(
            "bench",
            {
                "intake": role("intake", _list_leads),
                "enricher": role("enricher", _enrich, evals=[{"name": "short", "check": "size(output) < 99"}]),
                "writer": role("writer", join="available"),
            },
            handoffs=[LEADS, ENRICHED],
            outcomes={"digest": {"role": "writer"}},
        )
        product.close()
        script = f"from benchmarks.speed.fan_out_chains import main; main({SMALL}, {LARGE})"
        command = [*product.program, "shell", "--no-imports", "--command", script]
        small, large = json.loads(subprocess.check_output(command, env=product.environment | {"REDIS_URL": ""}))
        for step in small:
            (few, quick), (many, slow) = small[step], large[step]
            statements = f"{few:,} and {many:,} statements ({many / few:.1f} times)"
            report(f"{database}, {step}", f"{statements}; {quick:.2f} and {slow:.2f} s ({slow / quick:.1f} times)")


def _list_leads(request: ModelRequest) -> Answer:
    leads = [{"company": f"Lead {number}"} for number in range(given(request))]
    return says("Done.") if request.turn else calls(tool("handoff_leads", source="a fair", leads=leads))


def _enrich(request: ModelRequest) -> Answer | Raw:
    [lead] = given(request)["leads"]
    if int(lead["company"].split()[-1]) % FAILING_SHARE == 0:
        return REFUSED
    return says("Done.") if request.turn else calls(tool("handoff_enriched", **lead))
