"""The cheapest of the benchmark's posteriors on which a run may easily converge and be wrong."""

import pytest
from small_targets import judged

QUICK = "schools8_loguniform", "selection15"
SLOW = "labels5", "magnet40", "polynomial", "sinusoids3", "zipper", "rosenbrock5"


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_a_default_run_converges_and_is_right(name):
    verdict, figures = judged(name, seed=1, max_evaluations=1_500_000)
    assert verdict == "right", figures
