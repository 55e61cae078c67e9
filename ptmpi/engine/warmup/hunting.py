"""Decide when to hunt for modes and to extend ridges, and act on what is found."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.engine.judging.steadiness import YOUNG
from ptmpi.engine.state.grid import Grid
from ptmpi.engine.state.run import Hunting, Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.steps.calls import Meter, better_fit
from ptmpi.engine.warmup.settling import Settler, usual_ratio
from ptmpi.hunt.search import Find, extend, hunt
from ptmpi.hunt.terrain import Terrain
from ptmpi.mixture.fitting import fewest_points, responsibilities, supports
from ptmpi.record import BestFit

SCOUTS = 20
MOST_SCOUTS = 192
EMPTY_HUNTS_IF_RUGGED = 3
LATER_SHARE = 0.03  # of the evaluations, for hunts once the search has ended
NOTABLE = 0.02  # of the posterior
RESPITE = 0.4  # of a hunt's cost, spent on learning before the next
FRESH_DRAWS = 3000
MOST_EXTENSIONS = 6
FIRST_WAIT = 20_000  # evaluations
PATIENCE = 0.5  # of the evaluations so far: how long a hunt waits for the walkers to settle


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


def _is_trusted(sampler: Sampler, run: Run) -> Bools:
    """Which components rest on enough points. The others may hide a mode by describing it badly."""
    mixture, space = run.plan.cold.mixture, sampler.space
    sample = run.pool.sample(sampler.half, mixture, space)
    shares = responsibilities(mixture, mixture.squared_radii(sample.latent, space))
    counts = supports(shares * sample.weights)
    return np.asarray(counts >= min(1.5 * fewest_points(space.dim), counts.max()))


def _survey(sampler: Sampler, run: Run, spotter: Spotter, log_evidence: float) -> Terrain:
    mixture = run.plan.cold.mixture
    return Terrain(
        sampler.space,
        spotter,
        sampler.tidy,
        mixture,
        mixture.select(_is_trusted(sampler, run)),
        usual_ratio(run.plan.cold, run.grid[: run.plan.copies], sampler.space),
        log_evidence,
    )


def _with_heights(terrain: Terrain, states: Grid) -> tuple[Floats, Floats]:
    latent = states.latent.reshape(-1, terrain.space.dim)
    return latent, states.log_likelihood.ravel() + terrain.space.log_prior(latent)


def _hunt_once(
    sampler: Sampler, run: Run, terrain: Terrain, rng: np.random.Generator
) -> tuple[Find | None, Hunting]:
    hunting, copies = run.hunting, run.plan.copies
    # With one rung, and no warm points left, the cold ones must serve.
    hot, hot_heights = _with_heights(terrain, run.grid[copies if run.plan.hot else 0 :])
    if hunting.settled:  # the anneal's points have been picked over by now
        fresh = sampler.space.draw(rng, FRESH_DRAWS)
        hot, hot_heights = np.vstack([hot, fresh]), np.append(hot_heights, terrain.height(fresh))
        hot, hot_heights = hot[np.isfinite(hot_heights)], hot_heights[np.isfinite(hot_heights)]
    heights = hunting.warm_log_likelihood + sampler.space.log_prior(hunting.warm)
    warm = np.vstack([hunting.warm, hot]), np.append(heights, hot_heights)
    doubtful = terrain.whole.means[~terrain.is_home(terrain.whole.means)]
    guesses = np.vstack([sampler.model.guess[: 0 if hunting.hunts else None], doubtful])
    count = min(int(SCOUTS * 1.4 ** min(hunting.catches, 20)), MOST_SCOUTS)
    catch = hunt(terrain, _with_heights(terrain, run.grid[:copies]), guesses, warm, count, rng)
    left = np.setdiff1d(np.arange(len(hunting.warm)), catch.examined)
    # Kept draws are not given up for peaks too light to matter.
    find = None if run.ledger and catch.find and catch.find.share < NOTABLE / 2 else catch.find
    # A rugged posterior has light modes without end. They are taken in, but prolong no search.
    weight = find.share * max(find.peaks.weights.max(), 1 / 3) if find else 0
    notable = bool(weight > NOTABLE * catch.rugged)
    return find, replace(
        hunting,
        warm=hunting.warm[left],
        warm_log_likelihood=hunting.warm_log_likelihood[left],
        hunts=hunting.hunts + 1,
        catches=hunting.catches + notable,
        wanted=max(hunting.wanted, EMPTY_HUNTS_IF_RUGGED * (catch.rugged and not hunting.settled)),
        dead_ends=0 if notable else hunting.dead_ends,
        empty=0 if notable else hunting.empty + 1,
    )


def seek(
    sampler: Sampler,
    run: Run,
    log_evidence: float,
    steady: bool,
    meter: Meter,
    rng: np.random.Generator,
) -> Run:
    """Look for mass that the walkers miss, if a look is due. A find reopens the warm-up.

    While the walkers are still on their way somewhere, scouts would only report where they are
    going, so a look can wait.
    """
    hunting, spent = run.hunting, meter.calls
    due = hunting.next_due or run.evaluations
    ready = steady or run.evaluations >= (1 + PATIENCE) * due + FIRST_WAIT
    hunts = ready and run.evaluations >= due
    young = run.ledger is None or (
        len(run.ledger.epochs) <= YOUNG and run.plan.cold.mixture.size > run.ledger.atlas.modes
    )
    extends = ready and young and hunting.extensions < MOST_EXTENSIONS and hunting.dead_ends < 2
    if not (hunts or extends):
        return replace(run, hunting=replace(hunting, next_due=due))
    spotter = Spotter(sampler, meter, run.outcome.best_fit)
    terrain, modes, ridges = _survey(sampler, run, spotter, log_evidence), None, None
    if hunts:
        modes, hunting = _hunt_once(sampler, run, terrain, rng)
        cost = meter.calls - spent
        wait = max(run.evaluations, cost / LATER_SHARE) if hunting.settled else RESPITE * cost
        hunting = replace(hunting, next_due=run.evaluations + cost + int(wait))
    if extends and not modes:
        sample = run.pool.thinned(64).sample(sampler.half, terrain.whole, sampler.space)
        heights = sample.log_likelihood + sampler.space.log_prior(sample.latent)
        ridges = extend(terrain, (sample.latent, heights), rng)
        hunting = replace(
            hunting,
            extensions=hunting.extensions + bool(ridges),
            dead_ends=0 if ridges else hunting.dead_ends + steady,
        )
    run = replace(run, hunting=hunting, outcome=replace(run.outcome, best_fit=spotter.best))
    find = modes or ridges
    if find is None:
        return run
    run = Settler(sampler.space, meter, rng).settle(run, find.peaks, hot_too=bool(modes))
    return replace(
        run, ledger=None, draws=0 if find.share > NOTABLE else run.draws, freshly_settled=True
    )
