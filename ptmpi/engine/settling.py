"""Move walkers into newly found peaks, on every rung where those peaks matter."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ptmpi.arrays import Floats
from ptmpi.engine.calls import Meter
from ptmpi.engine.grid import Grid, fieldwise
from ptmpi.engine.plan import Rung
from ptmpi.engine.run import Run
from ptmpi.hunt.peaks import draw, heated
from ptmpi.hunt.terrain import SURPRISING
from ptmpi.mixture.density import Mixture, combine, log_sum_exp
from ptmpi.space import Space
from ptmpi.tempering.annealing import normalised, resample

FEWEST_SETTLERS = 4  # for each new peak at T=1, so that it can be learned even if it is light


@dataclass(frozen=True)
class Settlement:
    peaks: Mixture
    space: Space
    meter: Meter
    rng: np.random.Generator

    def _on_rung(self, rung: Rung, cells: Grid, log_normaliser: float) -> Rung:
        """Replace cells in place, in proportion to the mass that the peaks add to this rung."""
        space, rng, count = self.space, self.rng, cells.heading.size
        peaks = heated(self.peaks, rung.beta)
        evened = replace(peaks, weights=(peaks.weights + 1 / peaks.size) / 2)
        pioneers = FEWEST_SETTLERS * peaks.size * (rung.beta == 1)
        offered = max(count, 8 * pioneers)
        states = self.meter(draw(evened, offered, space, rng))
        states = states[np.isfinite(states.log_likelihood)]
        heights = rung.beta * states.log_likelihood + space.log_prior(states.latent)
        new = heights > log_normaliser + rung.mixture.log_density(states.latent, space) + SURPRISING
        if not new.any():
            return rung
        states, log_weights = states[new], (heights - evened.log_density(states.latent, space))[new]
        share = float(expit(log_sum_exp(log_weights, axis=0) - np.log(offered) - log_normaliser))
        chosen = np.append(
            rng.permutation(len(log_weights))[: min(pioneers, count // 4)],
            resample(normalised(log_weights), round(share * count), rng),
        )[:count]
        places = np.unravel_index(rng.permutation(count)[: len(chosen)], cells.heading.shape)
        cells[places] = states[chosen]
        share = float(np.clip(share, 0.05, 0.95))
        return replace(
            rung, mixture=combine([rung.mixture.weighing(1 - share), peaks.weighing(share)])
        )

    def apply(self, run: Run, log_normalisers: Floats) -> Run:
        """Settle as many distinct rungs as there are normalisers, and reopen the warm-up.

        Swaps never carry a better state up the ladder, so hot rungs need settlers of their own.
        """
        plan, grid, hot = run.plan, fieldwise(np.copy, run.grid), list(run.plan.hot)
        cold = self._on_rung(plan.cold, grid[: plan.copies], log_normalisers[0])
        for index, log_normaliser in enumerate(log_normalisers[1:-1]):
            row = plan.copies + index
            hot[index] = self._on_rung(hot[index], grid[row : row + 1], log_normaliser)
        plan = replace(plan, cold=cold, hot=tuple(hot))
        return replace(run, grid=grid, plan=plan, ledger=None, draws=0, draws_at_fit=0)
