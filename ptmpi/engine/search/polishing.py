"""The end of a best-fit search: climb from the best states to the summits above them."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.steps.calls import Meter, better_fit
from ptmpi.hunt.climbing import climb
from ptmpi.hunt.terrain import Terrain

MOST_STARTS = 12
MOST_CLIMBS = 8
SMALL_GAIN = 1e-4
FEWEST_HUNTS = 5
HIGHER_PEAK = 0.1  # nats


class Surveyor:
    """Gives heights in the user's coordinates, whose summit is not the latent space's."""

    def __init__(self, sampler: Sampler, run: Run, meter: Meter) -> None:
        self.model, self.run, self.meter, self.best = (
            sampler.model,
            run,
            meter,
            run.outcome.best_fit,
        )

    def log_posterior(self, points: Floats, tempered: Floats) -> Floats:
        heights, possible = tempered.copy(), np.isfinite(tempered)
        allowed = points[possible]
        heights[possible] += self.model.log_prior(allowed) - self.model.log_correction(allowed)
        return np.where(np.isfinite(heights), heights, -np.inf)

    def __call__(self, latent: Floats) -> Floats:
        """Less the latent prior, which a `Terrain` adds."""
        states = self.meter(latent)
        self.best = better_fit(self.best, self.model, states.points, states.log_likelihood)
        heights = self.log_posterior(states.points, states.log_likelihood)
        return heights - self.model.space.log_prior(latent)

    def noted(self) -> Run:
        return replace(self.run, outcome=replace(self.run.outcome, best_fit=self.best))


def with_guesses_tried(sampler: Sampler, run: Run, meter: Meter) -> Run:
    """So that however early the search is stopped, it returns nothing worse."""
    surveyor = Surveyor(sampler, run, meter)
    surveyor(sampler.model.guess)
    return surveyor.noted()


def has_stopped_gaining(before: Run, run: Run) -> bool:
    """Hunts that go on finding lower peaks matter to a sampler, but not to a search."""
    old, new = before.outcome.best_fit, run.outcome.best_fit
    gain = new.log_posterior - old.log_posterior if old and new else np.inf
    return run.hunting.hunts >= FEWEST_HUNTS and gain < HIGHER_PEAK


def _starts(surveyor: Surveyor) -> Floats:
    """The best state under each of the highest components, the best ever seen, and the guesses."""
    model, run = surveyor.model, surveyor.run
    latent = np.vstack([*run.pool.latent, *run.grid.latent])
    values = np.append(run.pool.log_likelihood, run.grid.log_likelihood)
    ranked = latent[np.argsort(-surveyor.log_posterior(model.to_points(latent), values))]
    _, firsts = np.unique(run.plan.cold.mixture.nearest(ranked, model.space), return_index=True)
    starts = [ranked[np.sort(firsts)[:MOST_STARTS]], model.guess]
    if model.invertible and surveyor.best:
        starts.append(model.to_latent(surveyor.best.point[None]))
    stacked = np.vstack(starts)
    return np.asarray(stacked[np.isfinite(stacked).all(axis=1)])


def polished(sampler: Sampler, run: Run, meter: Meter) -> Run:
    space, surveyor = sampler.space, Surveyor(sampler, run, meter)
    mixture = run.plan.cold.mixture
    terrain = Terrain(space, surveyor, sampler.tidy, mixture, mixture, level=0, log_evidence=0)
    starts, reached = _starts(surveyor), -np.inf
    for _ in range(MOST_CLIMBS):
        scouts = climb(terrain, starts, np.ones(len(starts), dtype=bool))
        if scouts.height.max() < reached + SMALL_GAIN:
            break
        reached = scouts.height.max()
        starts = scouts.latent[np.argsort(-scouts.height)[:3]]
    return surveyor.noted()
