"""One adapter per peer sampler: `run(target, budget, seed) -> Run`.

Every adapter starts from prior draws. The MCMC adapters spend `budget` likelihood
evaluations and discard the first half; the others stop by their own rule and ignore it.
A proposal outside the prior box never reaches the likelihood, so it costs nothing.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from exact.target import Array, Target

FOREVER = 10**9
# The default ladder adaptation (100 and 10,000 steps) is too slow for runs of a few thousand steps.
LADDER = {"Tmax": np.inf, "adaptation_time": 3, "adaptation_lag": 200}


@dataclass(frozen=True)
class Run:
    """What a sampler hands back, burn-in already removed."""

    samples: Array  # (n, dim)
    weights: Array | None = None
    log_evidence: float | None = None
    log_evidence_error: float | None = None


Adapter = Callable[[Target, int, int], Run]


class _Problem:
    """A target in the shapes that peers ask for, with a tally that paces the budget."""

    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.spent = target, 0
        self.low, self.high = target.box
        self.width = self.high - self.low
        self.rng = np.random.default_rng(seed)
        np.random.seed(seed)  # noqa: NPY002 (several peers draw from the global generator)

    def from_unit(self, u: Array) -> Array:
        return self.low + u * self.width

    def prior_draws(self, *shape: int) -> Array:
        return self.from_unit(self.rng.random((*shape, self.target.dim)))

    def log_prior(self, x: Array) -> Array:
        return np.where(((x >= self.low) & (x <= self.high)).all(-1), 0.0, -np.inf)

    def log_likelihood(self, x: Array) -> Array:
        self.spent += len(x)
        return self.target.log_likelihood(x)

    def log_likelihood_of_one(self, x: Array) -> float:
        return float(self.log_likelihood(x[None])[0])

    def log_posterior(self, x: Array) -> Array:
        result = self.log_prior(x)
        inside = result == 0
        result[inside] = self.log_likelihood(x[inside])
        return result

    def until(self, evaluations: int, steps: Iterator[Any]) -> Iterator[Any]:
        while self.spent < evaluations:
            yield next(steps)

    def burn(self, evaluations: int, steps: Iterator[Any]) -> Any:
        while True:
            state = next(steps)
            if self.spent >= evaluations:
                return state


def _walkers(dim: int) -> int:
    return max(32, 4 * dim)


def run_emcee(target: Target, budget: int, seed: int, snooker: float | None = 0.2) -> Run:
    """Differential evolution with a share of snooker moves, or the stretch move if None."""
    import emcee

    problem, walkers, moves = _Problem(target, seed), _walkers(target.dim), None
    if snooker is not None:
        moves = [(emcee.moves.DEMove(), 1 - snooker), (emcee.moves.DESnookerMove(), snooker)]
    sampler = emcee.EnsembleSampler(
        walkers, target.dim, problem.log_posterior, moves=moves, vectorize=True
    )
    steps = sampler.sample(problem.prior_draws(walkers), iterations=None, store=False)
    problem.burn(budget // 2, steps)
    return Run(np.vstack([state.coords.copy() for state in problem.until(budget, steps)]))


# ptemcee and Eryn call functions that NumPy 2.4 removed.
WITH_REMOVED_NAMES = patch.multiple(np, create=True, trapz=np.trapezoid, in1d=np.isin)


class _BatchPool(NamedTuple):
    """ptemcee has no vectorised mode; this stand-in for a process pool gives it one."""

    problem: _Problem

    def map(self, _: object, x: Array) -> Iterator[tuple[float, float]]:
        log_prior = self.problem.log_prior(x)
        log_likelihood = np.where(log_prior == 0, self.problem.log_posterior(x), 0.0)
        return zip(log_likelihood.tolist(), log_prior.tolist(), strict=True)


@WITH_REMOVED_NAMES
def run_ptemcee(target: Target, budget: int, seed: int, rungs: int = 10) -> Run:
    """The ladder reaches infinity and adapts during burn-in; thermodynamic integration."""
    import ptemcee

    problem, walkers = _Problem(target, seed), _walkers(target.dim)
    sampler = ptemcee.Sampler(
        walkers,
        target.dim,
        problem.log_likelihood_of_one,
        problem.log_prior,
        ntemps=rungs,
        pool=_BatchPool(problem),
        random=np.random.RandomState(seed),
        **LADDER,
    )
    start = problem.prior_draws(rungs, walkers)
    problem.burn(budget // 2, sampler.sample(start, FOREVER, storechain=False, adapt=True))
    steps = problem.until(budget, sampler.sample(None, FOREVER, storechain=False))
    cold, logls = zip(*((s[0][0].copy(), s[2].copy()) for s in steps), strict=True)
    return Run(np.vstack(cold), None, *sampler.log_evidence_estimate(np.stack(logls, -1), 0))


@WITH_REMOVED_NAMES
def run_eryn(target: Target, budget: int, seed: int, rungs: int = 10) -> Run:
    """The default stretch move, with the same ladder and evidence method as ptemcee."""
    from eryn.ensemble import EnsembleSampler
    from eryn.prior import ProbDistContainer, uniform_dist
    from eryn.utils.utility import thermodynamic_integration_log_evidence

    problem, walkers = _Problem(target, seed), _walkers(target.dim)
    sampler = EnsembleSampler(
        walkers,
        target.dim,
        problem.log_likelihood,
        ProbDistContainer(
            dict(enumerate(map(uniform_dist, problem.low, problem.high, strict=True)))
        ),
        tempering_kwargs={"ntemps": rungs, **LADDER},
        vectorize=True,
    )
    steps = sampler.sample(problem.prior_draws(rungs, walkers, 1), FOREVER, store=False)
    problem.burn(budget // 2, steps)
    ladder = sampler.temperature_control
    ladder.adaptive = False
    kept = [
        (state.branches_coords["model_0"][0, :, 0].copy(), state.log_like.mean(1))
        for state in problem.until(budget, steps)
    ]
    cold, logls = zip(*kept, strict=True)
    evidence = thermodynamic_integration_log_evidence(ladder.betas, np.mean(logls, 0))
    return Run(np.vstack(cold), None, *evidence)


def run_bumps(target: Target, budget: int, seed: int, snooker: float = 0.1) -> Run:
    """DREAM with its defaults: 10 chains per dimension, outlier removal, extra trimming."""
    from bumps.dream.core import Dream
    from bumps.fitproblem import FitProblem
    from bumps.fitters import DreamFit, FitDriver
    from bumps.pdfwrapper import VectorPDF

    problem = _Problem(target, seed)
    model = VectorPDF(lambda x: -problem.log_likelihood_of_one(np.array(x)), problem.prior_draws())
    for parameter, low, high in zip(
        model.parameters().values(), problem.low, problem.high, strict=True
    ):
        parameter.range(low, high)
    fit_problem = FitProblem(model)
    # bumps orders parameters by name, so p10 comes before p2.
    order = np.argsort([int(label[1:]) for label in fit_problem.labels()])
    driver = FitDriver(
        DreamFit,
        fit_problem,
        monitors=[],
        mapper=lambda x: -problem.log_likelihood(np.asarray(x)[:, order]),
        init="random",
        samples=budget // 2,
        burn=budget // 2 // (10 * target.dim),
    )
    with patch.object(Dream, "DE_snooker_rate", snooker):  # not an option of the fitter
        driver.fit()
    return Run(driver.fitter.state.draw().points[:, order])


def run_ptmcmc(target: Target, budget: int, seed: int) -> Run:
    """One process, hence one temperature. The budget counts proposals, in the box or not."""
    from PTMCMCSampler.PTMCMCSampler import PTSampler

    problem = _Problem(target, seed)
    with tempfile.TemporaryDirectory() as folder:
        sampler = PTSampler(
            target.dim,
            problem.log_likelihood_of_one,
            problem.log_prior,
            np.diag((problem.width / 100) ** 2),
            outDir=folder,
            verbose=False,
            seed=seed,
        )
        sampler.sample(problem.prior_draws(), budget)
        chain = np.loadtxt(next(Path(folder).glob("chain_1*.txt")))
    return Run(chain[len(chain) // 2 :, : target.dim])


def run_nautilus(target: Target, budget: int, seed: int, n_live: int = 2000) -> Run:
    """Defaults, but for `n_eff` and discarding the exploration phase."""
    import nautilus

    problem = _Problem(target, seed)
    sampler = nautilus.Sampler(
        problem.from_unit, problem.log_likelihood, target.dim, n_live, vectorized=True, seed=seed
    )
    sampler.run(n_eff=2000, discard_exploration=True)
    samples, log_weights, _ = sampler.posterior()
    return Run(samples, np.exp(log_weights), sampler.log_z, sampler.n_eff**-0.5)


def run_dynesty(target: Target, budget: int, seed: int) -> Run:
    """The static sampler with its defaults. It has no vectorised mode."""
    import dynesty

    problem = _Problem(target, seed)
    sampler = dynesty.NestedSampler(
        problem.log_likelihood_of_one, problem.from_unit, target.dim, rstate=problem.rng
    )
    sampler.run_nested(print_progress=False)
    result = sampler.results
    return Run(result.samples, result.importance_weights(), result.logz[-1], result.logzerr[-1])


def run_pocomc(target: Target, budget: int, seed: int) -> Run:
    """Defaults."""
    import pocomc
    from scipy.stats import uniform

    problem = _Problem(target, seed)
    prior = pocomc.Prior(list(map(uniform, problem.low, problem.width, strict=True)))
    sampler = pocomc.Sampler(prior, problem.log_likelihood, vectorize=True, random_state=seed)
    sampler.run(progress=False)
    samples, weights, _, _ = sampler.posterior()
    return Run(samples, weights, *sampler.evidence())


class Peer(NamedTuple):
    module: str  # imported before the clock starts; also gives the version
    run: Adapter


PEERS = {
    "emcee-de": Peer("emcee", run_emcee),
    "emcee-de-only": Peer("emcee", partial(run_emcee, snooker=0.0)),
    "emcee-stretch": Peer("emcee", partial(run_emcee, snooker=None)),
    "ptemcee-5": Peer("ptemcee", partial(run_ptemcee, rungs=5)),
    "ptemcee-10": Peer("ptemcee", run_ptemcee),
    "ptemcee-20": Peer("ptemcee", partial(run_ptemcee, rungs=20)),
    "eryn-5": Peer("eryn.ensemble", partial(run_eryn, rungs=5)),
    "eryn-10": Peer("eryn.ensemble", run_eryn),
    "bumps": Peer("bumps.fitters", run_bumps),
    "bumps-de-only": Peer("bumps.fitters", partial(run_bumps, snooker=0.0)),
    "ptmcmc": Peer("PTMCMCSampler.PTMCMCSampler", run_ptmcmc),
    "nautilus": Peer("nautilus", run_nautilus),
    "nautilus-500": Peer("nautilus", partial(run_nautilus, n_live=500)),
    "dynesty": Peer("dynesty", run_dynesty),
    "pocomc": Peer("pocomc", run_pocomc),
}
