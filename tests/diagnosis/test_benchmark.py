"""The benchmark's scoring. The Why page's tests plant every code with its generator."""

from dataclasses import replace

from benchmarks.diagnosis.cases import HEALTHY, play
from benchmarks.diagnosis.scoring import report


def test_the_benchmark_fails_on_a_wrong_role_or_a_blamed_healthy_chain(db, outside):
    faulty, healthy = play("max_turns", "tests", outside), play(HEALTHY, "tests", outside)

    assert report([faulty, healthy]) == 0
    assert report([replace(faulty, answered=("max_turns", "another")), healthy]) == 1
    assert report([faulty, replace(healthy, answered=faulty.answered, verdict="explained")]) == 1
