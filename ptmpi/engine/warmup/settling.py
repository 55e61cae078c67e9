"""Move walkers into mass that their rung has missed: new peaks, or another phase."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ptmpi.engine.state.grid import Grid, fieldwise
from ptmpi.engine.state.plan import Rung
from ptmpi.engine.state.run import Run
from ptmpi.engine.steps.calls import Meter
from ptmpi.hunt.peaks import draw, heated
from ptmpi.hunt.terrain import SURPRISING
from ptmpi.mixture.density import Mixture, combine, log_sum_exp
from ptmpi.space import Space
from ptmpi.tempering.annealing import normalised, resample

PIONEERS = 4  # for each new peak at T=1, so that it can be learned even if it is light
OVERWHELMING = 0.999  # a share of the mass past which the old components are not worth keeping


def usual_ratio(rung: Rung, cells: Grid, space: Space) -> float:
    """The median log ratio of a rung's unnormalised density to its mixture, over its cells."""
    latent = cells.latent.reshape(-1, space.dim)
    heights = rung.beta * cells.log_likelihood.ravel() + space.log_prior(latent)
    return float(np.median(heights - rung.mixture.log_density(latent, space)))


@dataclass(frozen=True)
class Settler:
    """Settling is no Markov step. It is for the warm-up, and for hot rungs that are far out."""

    space: Space
    meter: Meter
    rng: np.random.Generator

    def offer(self, rung: Rung, cells: Grid, peaks: Mixture, least_share: float) -> Rung:
        """Replace cells in place, in proportion to the mass that `peaks` add to their rung."""
        space, rng, count = self.space, self.rng, cells.heading.size
        evened = replace(peaks, weights=(peaks.weights + 1 / peaks.size) / 2)
        pioneers = PIONEERS * peaks.size * (rung.beta == 1)
        offered, level = max(count, 8 * pioneers), usual_ratio(rung, cells, space)
        states = self.meter(draw(evened, offered, space, rng))
        states = states[np.isfinite(states.log_likelihood)]
        heights = rung.beta * states.log_likelihood + space.log_prior(states.latent)
        new = heights > level + rung.mixture.log_density(states.latent, space) + SURPRISING
        if not new.any():
            return rung
        states, log_weights = states[new], (heights - evened.log_density(states.latent, space))[new]
        share = float(expit(log_sum_exp(log_weights, axis=0) - np.log(offered) - level))
        if share < least_share:
            return rung
        # Softened weights, as a rough shape would otherwise leave clones of one draw.
        weights = normalised(log_weights / max(1, log_weights.std()))
        chosen = np.append(
            rng.permutation(len(weights))[: min(pioneers, count // 4)],
            resample(weights, round(share * count), rng),
        )[:count]
        cells[np.unravel_index(rng.permutation(count)[: len(chosen)], cells.heading.shape)] = (
            states[chosen]
        )
        if share > OVERWHELMING and rung.beta < 1:
            return replace(rung, mixture=peaks)
        share = float(np.clip(share, 0.05, 0.95))
        return replace(
            rung, mixture=combine([rung.mixture.weighing(1 - share), peaks.weighing(share)])
        )

    def settle(self, run: Run, peaks: Mixture, hot_too: bool) -> Run:
        """Offer new peaks at T=1 and, if `hot_too`, up the ladder.

        Swaps never carry a better state up the ladder, so hot rungs need settlers of their own.
        """
        plan, grid, hot = run.plan, fieldwise(np.copy, run.grid), list(run.plan.hot)
        cold = self.offer(plan.cold, grid[: plan.copies], peaks, least_share=0)
        for index, rung in enumerate(hot[:-1] if hot_too else []):
            cells = grid[plan.copies + index : plan.copies + index + 1]
            hot[index] = self.offer(rung, cells, heated(peaks, rung.beta), least_share=1e-3)
        plan = replace(plan, cold=cold, hot=tuple(hot))
        return replace(run, grid=grid, plan=plan)

    def spread_phases(self, run: Run) -> Run:
        """Offer each hot rung its neighbours' mixtures, up the ladder and then down it.

        Across a first-order transition, a rung otherwise stays in the phase that it started in.
        """
        plan, grid = run.plan, fieldwise(np.copy, run.grid)
        rungs, inner = [plan.cold, *plan.hot], range(1, len(plan.hot))
        for index, source in [(i, i - 1) for i in inner] + [(i, i + 1) for i in inner[-2::-1]]:
            peaks = heated(rungs[source].mixture, rungs[index].beta / rungs[source].beta)
            cells = grid[plan.copies + index - 1 : plan.copies + index]
            rungs[index] = self.offer(rungs[index], cells, peaks, least_share=0.9)
        return replace(run, grid=grid, plan=replace(plan, hot=tuple(rungs[1:])))
