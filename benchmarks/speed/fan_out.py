"""What a list costs as it grows: in statements and processor time, which other work on the machine hardly moves."""

import json
import subprocess
from typing import Any

from benchmarks.speed.bench import POSTGRES, SQLITE, Bench, report
from tests.support.outside import Answer, ModelRequest, Raw, api_error, blocks_of, calls, says, tool

SMALL, LARGE = 100, 1000
FAILING_SHARE = 10  # one in so many
HANDOFFS = [
    {"handoff": "leads", "producer": "intake", "consumer": "enricher", "each": "all", "schema": {"all": ["integer"]}},
    {"handoff": "enriched", "producer": "enricher", "consumer": "writer", "schema": {"lead": "integer"}},
]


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
            handoffs=HANDOFFS,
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


def _input(request: ModelRequest) -> Any:
    return json.loads(blocks_of(request.messages[0]["content"])[0]["text"])


def _list_leads(request: ModelRequest) -> Answer:
    return says("Done.") if request.turn else calls(tool("handoff_leads", all=list(range(_input(request)))))


def _enrich(request: ModelRequest) -> Answer | Raw:
    [lead] = _input(request)["all"]
    if lead % FAILING_SHARE == 1:
        return api_error(400, "invalid_request_error")
    return says("Done.") if request.turn else calls(tool("handoff_enriched", lead=lead))
