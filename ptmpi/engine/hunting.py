"""Run a mode hunt between rounds, and settle walkers in what it finds."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.calls import Meter, better_fit
from ptmpi.engine.grid import Grid, fieldwise
from ptmpi.engine.plan import Rung
from ptmpi.engine.run import Hunting, Run
from ptmpi.engine.sampler import Sampler
from ptmpi.hunt.peaks import draw, heated
from ptmpi.hunt.search import Catch, hunt
from ptmpi.hunt.terrain import SURPRISING, Terrain
from ptmpi.mixture.density import Mixture, combine, log_sum_exp
from ptmpi.record import BestFit
from ptmpi.tempering.annealing import normalised, resample

SCOUTS = 20
MOST_SCOUTS = 192
SLIGHT = 0.003  # of the evidence: new peaks that add less are left to the ordinary moves
EMPTY_HUNTS_IF_RUGGED = 3
LATER_SHARE = 0.05  # of the evaluations, for hunts once the search has ended
FEWEST_SETTLERS = 4  # for each new peak at T=1, so that it can be learned even if it is light


@dataclass
class Spotter:
    """Evaluates for the hunt, and keeps the best fit that it sees."""

    sampler: Sampler
    meter: Meter
    best: BestFit | None

    def __call__(self, latent: Floats) -> Floats:
        states = self.meter(latent)
        self.best = better_fit(self.best, self.sampler.model, states.points, states.log_likelihood)
        return states.log_likelihood


def usual_ratio(sampler: Sampler, run: Run) -> float:
    """The median log ratio of the unnormalised posterior to the T=1 mixture."""
    space, latent = sampler.space, run.grid.latent[: run.plan.copies].reshape(-1, sampler.model.dim)
    heights = run.grid.log_likelihood[: run.plan.copies].ravel() + space.log_prior(latent)
    return float(np.median(heights - run.plan.cold.mixture.log_density(latent, space)))


def _search(
    sampler: Sampler, run: Run, terrain: Terrain, rng: np.random.Generator
) -> tuple[Catch, Hunting]:
    hunting, space, copies = run.hunting, sampler.space, run.plan.copies
    cold, hot = (
        fieldwise(lambda array: array.reshape(-1, *array.shape[2:]), run.grid[rungs])
        for rungs in (slice(copies), slice(copies, None))
    )
    some = rng.permutation(len(cold.latent))[:8]
    starts = cold.latent[some[np.argsort(-cold.log_likelihood[some])[[0, -1]]]]
    warm = np.vstack([hunting.warm, hot.latent, starts])
    values = np.concatenate(
        [hunting.warm_log_likelihood, hot.log_likelihood, terrain.log_likelihood(starts)]
    )
    guesses = sampler.model.guess[: 0 if hunting.hunts else None]
    count = min(int(SCOUTS * 1.5 ** min(hunting.catches, 20)), MOST_SCOUTS)
    catch = hunt(terrain, starts, guesses, (warm, values + space.log_prior(warm)), count, rng)
    left = np.setdiff1d(np.arange(len(hunting.warm)), catch.examined)
    return catch, replace(hunting, warm=warm[left], warm_log_likelihood=values[left])


def _settle(
    sampler: Sampler,
    rung: Rung,
    cells: Grid,
    peaks: Mixture,
    log_normaliser: float,
    meter: Meter,
    rng: np.random.Generator,
) -> Rung:
    """Move a rung's cells to new peaks, in place and in proportion to the mass that they add."""
    space, count, cold = sampler.space, cells.log_likelihood.size, rung.beta == 1
    peaks = heated(peaks, rung.beta)
    evened = replace(peaks, weights=(peaks.weights + 1 / peaks.size) / 2)
    offered = max(count, 32 * peaks.size * cold)
    states = meter(draw(evened, offered, space, rng))
    states = states[np.isfinite(states.log_likelihood)]
    heights = rung.beta * states.log_likelihood + space.log_prior(states.latent)
    known = log_normaliser + rung.mixture.log_density(states.latent, space)
    new = heights > known + SURPRISING
    if not new.any():
        return rung
    states, log_weights = states[new], (heights - evened.log_density(states.latent, space))[new]
    log_mass = log_sum_exp(log_weights, axis=0) - np.log(offered)
    share = float(np.exp(log_mass - np.logaddexp(log_mass, log_normaliser)))
    settlers = states[resample(normalised(log_weights), max(1, round(share * count)), rng)]
    places = rng.permutation(count)
    cells[np.unravel_index(places[: round(share * count)], cells.heading.shape)] = settlers[
        : round(share * count)
    ]
    if cold:
        extra = states[
            rng.permutation(len(log_weights))[: min(FEWEST_SETTLERS * peaks.size, count // 4)]
        ]
        cells[np.unravel_index(places[-len(extra.latent) :], cells.heading.shape)] = extra
    share = float(np.clip(share, 0.05, 0.95))
    return replace(rung, mixture=combine([rung.mixture.weighing(1 - share), peaks.weighing(share)]))


def _settle_everywhere(
    sampler: Sampler,
    run: Run,
    peaks: Mixture,
    log_normalisers: Floats,
    meter: Meter,
    rng: np.random.Generator,
) -> Run:
    """Swaps never carry a better state up the ladder, so the hot rungs need settlers too."""
    plan, grid = run.plan, fieldwise(np.copy, run.grid)
    cold = _settle(sampler, plan.cold, grid[: plan.copies], peaks, log_normalisers[0], meter, rng)
    hot = [
        _settle(sampler, rung, grid[row : row + 1], peaks, normaliser, meter, rng)
        if rung.beta
        else rung
        for row, (rung, normaliser) in enumerate(
            zip(plan.hot, log_normalisers[1:], strict=True), plan.copies
        )
    ]
    return replace(run, grid=grid, plan=replace(plan, cold=cold, hot=tuple(hot)))


def seek_modes(
    sampler: Sampler, run: Run, log_normalisers: Floats, meter: Meter, rng: np.random.Generator
) -> Run:
    """Hunt once. `log_normalisers` are the distinct rungs'. A catch reopens the warm-up."""
    model, spotter, spent = (
        sampler.model,
        Spotter(sampler, meter, run.outcome.best_fit),
        meter.calls,
    )
    terrain = Terrain(
        sampler.space,
        spotter,
        lambda latent: model.relabel(sampler.space.wrap(latent)),
        run.plan.cold.mixture,
        usual_ratio(sampler, run),
        float(log_normalisers[0]),
    )
    catch, hunting = _search(sampler, run, terrain, rng)
    hunting = replace(
        hunting,
        hunts=hunting.hunts + 1,
        wanted=max(hunting.wanted, EMPTY_HUNTS_IF_RUGGED * (catch.rugged and not hunting.settled)),
        empty=hunting.empty + 1,
        next_due=max(
            2 * run.evaluations, run.evaluations + int((meter.calls - spent) / LATER_SHARE)
        ),
    )
    run = replace(run, hunting=hunting, outcome=replace(run.outcome, best_fit=spotter.best))
    if catch.peaks is None or catch.log_mass < log_normalisers[0] + np.log(SLIGHT):
        return run
    run = _settle_everywhere(sampler, run, catch.peaks, log_normalisers, meter, rng)
    hunting = replace(hunting, empty=0, catches=hunting.catches + 1)
    return replace(run, hunting=hunting, ledger=None, draws=0, draws_at_fit=0)
