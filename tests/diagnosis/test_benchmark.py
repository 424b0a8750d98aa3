"""The benchmark's scoring. The Why page's tests plant every code with its generator."""

from dataclasses import replace

from benchmarks.diagnosis.cases import HEALTHY, run_case
from benchmarks.diagnosis.scoring import report


def test_the_benchmark_fails_on_a_wrong_role_or_a_blamed_healthy_chain(db, outside):
    faulty, healthy = run_case("max_turns", "tests", outside), run_case(HEALTHY, "tests", outside)

    assert report([faulty, healthy]) == 0
    assert report([replace(faulty, answered=("max_turns", "another")), healthy]) == 1
    assert report([faulty, replace(healthy, answered=faulty.answered, verdict="explained")]) == 1
