"""For each heuristic, a posterior that a run gets right with it, and not without it.

Without it, the run is converged and wrong, or not converged within a budget that is ample with it.
The other switches and kernels are tested on one step of a run: see modes/test_search_starts.py,
kernels/test_default_kernels.py, density/test_value_fit.py and test_tail_map.py,
test_replicate.py and test_stuck_walkers.py.
"""

from dataclasses import dataclass, field

import numpy as np
import pytest
import small_targets as small
from exact import discrete, fresh_a, hierarchies, make

import ptmpi


@dataclass(frozen=True)
class Trial:
    case: object
    budget: int
    also_off: tuple[str, ...] = ()  # off in both arms, as they may do its work or only cost time
    slow: bool = False
    keywords: dict = field(default_factory=dict)


TRIALS = {
    "mode_search": Trial((small.cusp_beside_normal, 6, 0.01), 200_000),
    "iterated_scans": Trial((fresh_a.zipper, 8), 100_000, ("outward_push",)),
    "noise_floor": Trial("rough3", 200_000, slow=True),
    "coordinate_ascent": Trial(
        (discrete.three_spin_magnet, 40),
        400_000,
        ("outward_push", "replicates", "discrete_walk", "ordered_starts"),
        slow=True,
    ),
    "recombination": Trial((small.fourth_corner,), 200_000, ("mode-difference",), slow=True),
    "mode-difference": Trial((small.fourth_corner,), 200_000, ("recombination",), slow=True),
    "profiles": Trial("sunspots", 1_000_000, slow=True),
    "pinning_profiles": Trial("round_robin", 600_000, slow=True),
    "multistart_effort": Trial("wilson", 3_000_000, slow=True),
    "light_mode": Trial("dipolar_couplings", 400_000, slow=True),
    "symmetry": Trial((small.exchangeable, 6), 100_000, slow=True),
    "outward_push": Trial(
        (hierarchies.centred_schools, 4), 400_000, ("profile_ridges",), slow=True
    ),
    "overcooling": Trial((small.spike, 10, 0.15), 200_000, ("mode_search",), slow=True),
    # With one rung, as hot ones would in time find the peaks too.
    "replicates": Trial(
        (small.needles, 12, 0.05),
        400_000,
        ("mode_search", "outward_push"),
        keywords={"rungs": 1},
        slow=True,
    ),
    "latent_classes": Trial("selection15", 80_000, ("transport_maps", "copula"), slow=True),
    "copula": Trial((small.skewed, 16), 400_000, ("transport_maps",), slow=True),
    "transport_maps": Trial(
        (small.funnel, 10, 1.5), 400_000, ("dilation", "outward_push", "profile_ridges"), slow=True
    ),
    "dilation": Trial(
        (small.funnel, 10, 1.5),
        400_000,
        ("transport_maps", "outward_push", "profile_ridges"),
        slow=True,
    ),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * trial.slow) for name, trial in TRIALS.items()],
)
def test_a_run_is_right_with_a_heuristic_and_fails_without_it(name):
    trial = TRIALS[name]

    def verdict_without(seed, *names):
        with pytest.MonkeyPatch.context() as patch:
            small.switch_off(patch, *trial.also_off, *names)
            keywords = trial.keywords | {"seed": seed, "max_evaluations": trial.budget}
            return small.judged(trial.case, **keywords)

    for seed in (1, 2, 3):  # a run without it may be right by luck
        verdict, figures = verdict_without(seed)
        assert verdict == "right", figures
        if verdict_without(seed, name)[0] != "right":
            return
    pytest.fail("three runs were right without it")


@pytest.mark.slow
def test_a_rounds_own_draws_take_the_walkers_down_a_funnel_sooner(monkeypatch):
    def median_log_variance():
        model = make("funnel10").model()
        runs = (ptmpi.sample(model, seed=seed, max_evaluations=15_000) for seed in range(6))
        return np.mean([np.median(result.samples[:, 0]) for result in runs])

    small.switch_off(monkeypatch, "tail_map")  # which does some of the same work
    with_them = median_log_variance()  # of a normal about 0, of width 2; the SMC leaves it at 7
    small.switch_off(monkeypatch, "reseed_from_proposals")
    assert with_them < median_log_variance() - 0.3


@pytest.mark.slow
def test_a_run_that_lacks_many_light_modes_does_not_pass():
    verdict, figures = small.judged("surface_code", seed=1, max_evaluations=1_500_000)
    assert verdict != "wrong", figures
