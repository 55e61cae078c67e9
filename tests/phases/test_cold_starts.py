"""Whole runs through `sample`, against posteriors and evidences known in closed form."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from jobs import fingerprint, slow
from scipy import special, stats

import ptmpi

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOLERANCE = 4.5  # standard errors, each as the run itself states it
CIRCLE = ptmpi.Periodic(0, 2 * np.pi)
ONE_SIGMA = stats.norm.cdf(-1)


@dataclass(frozen=True)
class Problem:
    log_likelihood: object
    priors: list
    log_evidence: float
    region: object  # which points lie in a set
    mass: float  # the posterior's, in that set
    guess: list | None = None

    def run(self, **keywords):
        priors = {f"x{column}": prior for column, prior in enumerate(self.priors)}
        model = ptmpi.Model(self.log_likelihood, priors, vectorized=True, guess=self.guess)
        defaults = {"seed": 0, "max_evaluations": 1_000_000, "progress": False}
        return ptmpi.sample(model, **defaults | keywords)

    def assert_solved_by(self, result):
        assert result.converged, result.summary()
        allowed = TOLERANCE * np.sqrt(self.mass * (1 - self.mass) / result.ess)
        points, weights = result.weighted()
        assert self.region(result.samples).mean() == pytest.approx(self.mass, abs=allowed)
        assert weights @ self.region(points) == pytest.approx(self.mass, abs=allowed)
        assert result.log_evidence == pytest.approx(
            self.log_evidence, abs=TOLERANCE * result.log_evidence_error
        )


def normal(x, mean, width):
    return (-(((x - mean) / width) ** 2) / 2 - np.log(width * np.sqrt(2 * np.pi))).sum(axis=1)


def two_peaks(dim):
    def log_likelihood(x):
        return np.logaddexp(np.log(0.3) + normal(x, -4, 0.3), np.log(0.7) + normal(x, 4, 0.5))

    return Problem(log_likelihood, [(-10, 10)] * dim, -dim * np.log(20), lambda x: x[:, 0] < 0, 0.3)


def boxed(half_width, outside, dim=2, guess=None):
    """A peak within a box about 1, and one value for the rest of the prior."""

    def log_likelihood(x):
        inside = (np.abs(x - 1) < half_width).all(axis=1)
        return np.where(inside, normal(x, 1, half_width / 5), outside)

    def region(x):
        return x[:, 0] < 1 - half_width / 5

    return Problem(log_likelihood, [(-10, 10)] * dim, -dim * np.log(20), region, ONE_SIGMA, guess)


def funnel(x):
    """With the priors below, x0 is N(0, 2) and the rest are N(0, exp(x0 / 2))."""
    return normal(x[:, :1], 0, 2) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2))


STAIR_MASSES, STAIR_HEIGHTS = np.array([[0.1, 0.2, 0.48, 0.12, 0.1], [0.5, 0.7, 1, 1.3, 1.6]])
STAIR_EDGES = np.cumsum(STAIR_MASSES / STAIR_HEIGHTS)

PROBLEMS = {
    "a funnel": Problem(
        funnel,
        [(-10, 10)] + [(-200, 200)] * 3,
        -np.log(20 * 400**3),
        lambda x: x[:, 0] < -3,
        stats.norm.cdf(-1.5),
    ),
    "only angles, peaked at their ends": Problem(
        lambda x: 20 * np.cos(x).sum(axis=1),
        [CIRCLE] * 3,
        3 * np.log(special.i0(20)),
        lambda x: x[:, 0] < np.pi,
        0.5,
    ),
    "a ridge around a torus": Problem(
        lambda x: 200 * np.cos(x[:, 0] - x[:, 1]),
        [CIRCLE] * 2,
        np.log(special.i0(200)),
        lambda x: x[:, 0] < np.pi / 2,
        0.25,
    ),
    "a thin ridge from bound to bound": Problem(
        lambda x: normal(x[:, :1] + 2 * x[:, 1:], 1, 1e-5),
        [(0, 1)] * 2,
        np.log(0.5),
        lambda x: x[:, 0] < 0.1,
        0.1,
    ),
    "a raised box": Problem(
        lambda x: 10.0 * (np.abs(x) < 0.1).all(axis=1),
        [(-1, 1)] * 3,
        np.log(0.999 + 1e-3 * np.exp(10)),
        lambda x: (np.abs(x) < 0.1).all(axis=1),
        1 / (1 + 999 * np.exp(-10)),
    ),
    "stairs with one wide tread": Problem(
        lambda x: np.log(STAIR_HEIGHTS)[np.searchsorted(STAIR_EDGES[:-1], x[:, 0])],
        [(0, STAIR_EDGES[-1]), (0, 1)],
        -np.log(STAIR_EDGES[-1]),
        lambda x: x[:, 0] < STAIR_EDGES[0],
        0.1,
    ),
    "ignored parameters": Problem(
        lambda x: normal(x[:, :1], 0, 0.01),
        [(-1, 1)] * 4 + [CIRCLE],
        -np.log(2),
        lambda x: x[:, 3] < -0.8,
        0.1,
    ),
    "far in the prior's tail": Problem(
        lambda x: normal(x, 8, 0.1),
        [stats.norm()] * 2,
        2 * stats.norm.logpdf(8, 0, np.sqrt(1.01)),
        lambda x: x[:, 0] < 8 / 1.01,
        0.5,
    ),
    "pressed into a corner": Problem(
        lambda x: -1e4 * x.sum(axis=1),
        [(0, 1)] * 3,
        -3 * np.log(1e4),
        lambda x: x[:, 0] > 1e-4,
        np.exp(-1),
    ),
    "a constant": Problem(
        lambda x: np.full(len(x), -1e9), [(-1, 1)] * 2, -1e9, lambda x: x[:, 0] < -0.8, 0.1
    ),
    "two islands and a guess at one": Problem(
        lambda x: np.logaddexp(*(boxed(0.7, -np.inf).log_likelihood(x + at) for at in (-3, 5))),
        [(-10, 10)] * 3,
        np.log(2 / 20**3),
        lambda x: x[:, 0] < 0,
        0.5,
        guess=[4] * 3,
    ),
    "a needle on a plain, and a guess at it": Problem(
        lambda x: np.logaddexp(normal(x, 3, 1e-4), -np.log(400)),
        [(-10, 10)] * 2,
        np.log(2 / 400),
        lambda x: (np.abs(x - 3) < 1e-3).all(axis=1),
        0.5,
        guess=[3.0002] * 2,
    ),
    "a stand-in of -1e10": boxed(1, -1e10),
    "a stand-in of -1e30": boxed(1, -1e30),
    "a stand-in of -1e300": boxed(1, -1e300),
    "zero except near the guess": boxed(0.05, -np.inf, dim=4, guess=[1.02] * 4),
    "a stand-in except near the guess": boxed(0.05, -1e30, dim=4, guess=[1.02] * 4),
}


@cache
def default_runs():
    return [two_peaks(3).run(seed=seed) for seed in range(24)]


LONGEST = "a funnel", "a thin ridge from bound to bound", "a raised box"


@pytest.mark.parametrize("name", [slow(name) if name in LONGEST else name for name in PROBLEMS])
def test_posterior_and_evidence(name):
    PROBLEMS[name].assert_solved_by(PROBLEMS[name].run())


@pytest.mark.parametrize(
    "keywords",
    [
        {"walkers": 33},
        slow({"walkers": 300}),
        {"rungs": 1},
        slow({"rungs": 2}),
        {"rungs": 40},
        slow({"swap_every": 1}),
        {"swap_every": 7},
        {"ess": 50},
        {"ess": 20_000},
        {"moves": "mixture"},
        slow({"moves": "de"}),
    ],
    ids=str,
)
def test_any_setting_gives_the_same_answer(keywords):
    result = two_peaks(2).run(**keywords)
    two_peaks(2).assert_solved_by(result)
    assert result.ess >= keywords.get("ess", 2000)
    assert len(result.chains) == keywords.get("walkers", len(result.chains))


@pytest.mark.parametrize("walkers", [4, slow(5)])
def test_the_fewest_walkers(walkers):
    # So few give only a rough error of their own, so these are the errors of 2000 draws.
    problem = two_peaks(2)
    result = problem.run(walkers=walkers)
    assert result.converged
    assert problem.region(result.samples).mean() == pytest.approx(0.3, abs=TOLERANCE * 0.0102)
    assert result.log_evidence == pytest.approx(problem.log_evidence, abs=TOLERANCE * 0.015)


@pytest.mark.slow
def test_stated_errors_match_the_scatter_over_seeds():
    problem, runs = two_peaks(3), default_runs()
    assert all(run.converged and len(run.modes) == 2 for run in runs)
    scores = {
        "evidence": [(r.log_evidence - problem.log_evidence) / r.log_evidence_error for r in runs],
        "weight": [(r.modes[1].weight - 0.3) / r.modes[1].weight_error for r in runs],
    }
    for name, values in scores.items():
        assert abs(np.mean(values)) < 4 / np.sqrt(len(runs)), name
        assert np.std(values) == pytest.approx(1, abs=4 / np.sqrt(2 * len(runs))), name


@pytest.mark.slow
def test_weighted_points_follow_the_posterior_into_its_tails():
    levels, shares = np.array([0.02, 0.2, 0.5, 0.8, 0.98]), []
    for result in default_runs():
        points, weights = result.weighted()
        assert len(points) > len(result.samples)
        assert (weights > 0).all()
        radii = np.square(np.where(points < 0, (points + 4) / 0.3, (points - 4) / 0.5)).sum(axis=1)
        shares.append(weights @ (radii[:, None] < stats.chi2.ppf(levels, 3)))
    assert (np.abs(np.mean(shares, axis=0) - levels) < TOLERANCE * stats.sem(shares)).all()


@pytest.mark.parametrize("budget", [40_000, slow(90_001)])
def test_the_draws_are_those_that_the_figures_describe(budget):
    problem = two_peaks(3)
    result = problem.run(ess=None, max_evaluations=budget)
    first, rounds = result.record.outcome.first_kept_round, result.record.read_draws()
    numbers = [draws.round for draws in rounds]
    assert numbers == list(range(first, first + len(numbers)))
    assert result.ess <= len(result.samples)
    assert result.modes[1].weight == pytest.approx(problem.region(result.samples).mean())
    assert ((result.mode_numbers == 2) == problem.region(result.samples)).all()
    np.testing.assert_allclose(result.log_likelihood, problem.log_likelihood(result.samples))


@pytest.mark.parametrize("budget", [1, 100, 1000, 5000])
def test_a_starved_run_keeps_to_its_budget_and_is_not_converged(budget):
    result = two_peaks(3).run(max_evaluations=budget)
    assert result.evaluations <= budget
    assert (result.status, result.converged) == ("unconverged", False)
    assert "Not converged" in result.summary()


def test_modes_that_no_move_can_cross_are_not_converged():
    result = two_peaks(2).run(rungs=1, moves="metropolis", max_evaluations=150_000)
    assert not result.converged
    assert result.ess < 1000


def test_a_stand_in_at_every_prior_draw_is_no_posterior():
    with pytest.raises(ptmpi.ModelError, match="zero"):
        boxed(0.05, -1e30, dim=4).run()


@cache
def unbroken_run():
    return fingerprint(two_peaks(2).run(ess=15_000))


@pytest.mark.parametrize(
    "first", [{"ess": 2000}, {"max_evaluations": 3000}, slow({"max_evaluations": 20_011})], ids=str
)
def test_an_extended_run_equals_an_unbroken_one(first, output):
    problem, last = two_peaks(2), {"ess": 15_000}
    short = problem.run(output=output, **last | first)
    extended = problem.run(output=output, **last)
    assert short.evaluations < extended.evaluations
    assert fingerprint(extended) == unbroken_run()
