"""Push walkers out of the known posterior, into mass that its own chains would be slow to reach.

There are two pushes, each with proposals that are refitted as the walkers go:

- Umbrella sampling (Torrie and Valleau 1977), with a bias towards points that the proposal
  underrates and towards its light components. It follows tails and ridges to their ends.
- Annealing on past T=1. It enters necks, spikes and ordered phases, which have a high likelihood
  and little volume.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import fit_rung, with_map
from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.adapt.pool import refreshed, round_sample
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, combine
from ptmpi.estimate.coverage import Coverage
from ptmpi.model import Evaluation
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.target import Target
from ptmpi.tempering.segment import advance
from ptmpi.tempering.smc import next_beta, resampled
from ptmpi.tempering.tuning import Rung, Tuning
from ptmpi.weights import log_sum_exp, normalised

CHAINS, CHAINS_PER_PARAMETER = 64, 4  # up to twice as many, which a doubtful fit gets too
STEPS = (6, 12)  # in a round, under a close fit and a doubtful one
FEWEST_ROUNDS, MOST_ROUNDS = 3, 16
POOL_POINTS = 4000  # which bounds the time of the fits
NEW_SHARE = 0.5  # of the pool, for each round of a push whose target stays the same
LOCAL_WEIGHT = 0.7  # of the steps, since independent draws stay where the walkers have been
LEADING_QUANTILE = 0.9  # of the excess: progress is that of the walkers that are furthest out
LEAST_PROGRESS = 0.3  # nats of excess a round
FAR = 30.0  # nats of excess, at which the next push had better start from a new fit

Bias = Callable[[Floats, Floats], Floats]  # latent points and their log-likelihoods -> log bias


def _push(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    coverage: Coverage,
    target: Target,
    bias: Bias | None,
    doubt: float,
    rng: np.random.Generator,
) -> list[Mixture]:
    """A mixture of the walkers after each round, or none if the proposal is thin nowhere there.

    With no `bias`, each round is colder.
    """

    def evaluate(latent: Floats) -> Evaluation:
        states = target(latent)
        added = bias(latent, states.log_likelihood) if bias else 0
        return Evaluation(
            states.points, states.log_likelihood + added, states.gradient, states.blobs
        )

    many = doubt > 0.5 or CHAINS_PER_PARAMETER * problem.model.dim > CHAINS
    copies, steps = problem.copies_for(CHAINS * (1 + many)), round(np.interp(doubt, [0, 1], STEPS))
    mixtures, reached, has_left = [], -np.inf, False
    walkers = pool.states(problem.model, 4 * copies * problem.walkers, rng).reshape(4 * copies, -1)
    mapped = bool(rung.blend and rung.blend.maps)
    first_step = int(rng.integers(2**40, 2**41))  # apart from the run's own random streams
    for turn in range(MOST_ROUNDS):
        step = (
            0
            if bias
            else rung.beta
            * next_beta(0, rung.beta * walkers.log_likelihood.ravel(), POLICY.smc_survival[1])
        )
        walkers = resampled(walkers, step * walkers.log_likelihood, copies, rng)
        rung, pool = replace(rung, beta=rung.beta + step), pool.tempered(step)
        rung, sample = fit_rung(problem, rung, pool, POLICY.hot_components, rng)
        rung = with_map(problem, rung, sample, rng) if mapped else replace(rung, blend=None)
        tuning = Tuning(rung, copies, steps).reaching_past(walkers.latent)
        segment = advance(problem, tuning, walkers, first_step + turn * steps, steps, evaluate)
        later = segment.trace.cold[steps // 2 :].reshape(-1, problem.walkers)
        walkers = segment.walkers if bias else later
        new = round_sample(segment.trace, copies * problem.walkers * steps)
        pool = refreshed(pool, new, NEW_SHARE, POOL_POINTS) if bias else new
        rung = adapt_kernels(problem, rung, segment.trace.counts, slice(None), LOCAL_WEIGHT)
        mixtures.append(rung.mixture)
        # They go on while they are still leaving the proposal behind. Any bias adds to the excess.
        last = segment.walkers.reshape(-1)
        excess = coverage.excess(last.latent, last.log_likelihood, problem.space)
        before, reached = reached, float(np.quantile(excess, LEADING_QUANTILE))
        has_left |= bool(excess.max() > coverage.threshold)
        has_stalled = reached < max(before, 0) + LEAST_PROGRESS
        if turn + 1 >= FEWEST_ROUNDS and (has_stalled or reached > FAR):
            break
    if not has_left:
        return []
    return [*mixtures[1:], fit_rung(problem, rung, pool, POLICY.hot_components, rng)[0].mixture]


def umbrella(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    coverage: Coverage,
    target: Target,
    doubt: float,
    rng: np.random.Generator,
) -> list[Mixture]:
    """The mixtures of its last two rounds, or none if the proposal is thin nowhere there."""
    space, mixture, level = problem.space, rung.mixture, coverage.threshold - coverage.margin

    def bias(latent: Floats, log_likelihood: Floats) -> Floats:
        terms = mixture.log_terms(mixture.squared_radii(latent, space))
        evened = terms + np.log(mixture.evened(0.5).weights / mixture.weights)[:, None]
        excess = coverage.excess(latent, log_likelihood, space) - level
        return np.clip(excess, 0, POLICY.outward_bias) + log_sum_exp(evened) - log_sum_exp(terms)

    added = bias(pool.latent, pool.log_likelihood)
    weights = normalised(np.log(pool.weights) + added) + 1e-300
    biased = replace(pool, log_likelihood=pool.log_likelihood + added, weights=weights)
    return _push(problem, rung, biased, coverage, target, bias, doubt, rng)[-2:]


def push_outwards(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    coverage: Coverage,
    target: Target,
    doubt: float,
    rng: np.random.Generator,
) -> Iterator[Mixture | None]:
    """A mixture of any places that the first push reaches and then, if asked for, that both do."""
    pool = pool.thinned(POOL_POINTS)
    first = umbrella(problem, rung, pool, coverage, target, doubt, rng)
    yield combine(first) if first else None
    colder = POLICY.overcooling and _push(problem, rung, pool, coverage, target, None, doubt, rng)
    if colder:
        yield combine(first + colder)
