"""The stuckness multiplier (Vinson and Kienzle), bounded, and undone where it does not help."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import Walkers

MOST_BOOST = 100.0
PUBLISHED_TARGET = 0.2
TRIAL_FACTOR = 2.5  # a boost raised this much must raise the acceptance rate
LEAST_GAIN = 1.1  # by this factor
SETTLED = 0.05  # change in the log boost
BAD_LUCK = 1e-6  # the chance that a typical walker waits a whole round, for one to count as stuck
STEPS_PER_MULTIPLICATION = 2
ROUNDING = 1e-14  # in the latent space, by which a jump of length zero may move a state


def multiplier(acceptance: Floats | float, target: float = PUBLISHED_TARGET) -> Floats:
    """The published curve, stretched along the rate's axis. It is 1 at 0.97 of `target`."""
    return np.asarray(1.6 * np.exp(-12.5 * np.square(acceptance * PUBLISHED_TARGET / target)))


@dataclass(frozen=True)
class Controller:
    boost: float = 1.0
    ceiling: float = MOST_BOOST
    proven_boost: float = 1.0  # the highest that is known to help
    proven_acceptance: float = 0.0
    settled: bool = False

    def after(self, acceptance: float, target: float) -> Controller:
        """Respond to the acceptance rate that the present boost gave."""
        state = self
        if self.boost <= self.proven_boost or self.boost >= TRIAL_FACTOR * self.proven_boost:
            # No boost gets a proposal past a wall, so the rate may not answer to it at all.
            if self.boost > self.proven_boost and acceptance <= LEAST_GAIN * self.proven_acceptance:
                return self.capped(self.proven_boost)
            state = replace(self, proven_boost=self.boost, proven_acceptance=acceptance)
        boost = float(np.clip(self.boost * multiplier(acceptance, target), 1, self.ceiling))
        return replace(state, boost=boost, settled=bool(abs(np.log(boost / self.boost)) < SETTLED))

    def capped(self, ceiling: float) -> Controller:
        return replace(self, boost=min(self.boost, ceiling), ceiling=ceiling, settled=False)


def stuck_boost(trace: Trace, walkers: Walkers, log_boost: Floats | None) -> Floats | None:
    """The next round's log boost for walkers with a T=1 state that outlasted this one, if any."""
    typical = min(float(np.median(trace.decisions.accepted.mean(axis=0))), 0.5)
    first = trace.cold[0]
    # By the states themselves, since a jump of length zero counts as accepted.
    moved = np.abs(walkers.latent[: len(first)] - first.latent).max(axis=-1)
    stuck = (moved < ROUNDING).any(axis=0)
    if not stuck.any() or (typical and (1 - typical) ** (trace.steps - 1) > BAD_LUCK):
        return None
    rise = np.log(multiplier(0.0)) * trace.steps / STEPS_PER_MULTIPLICATION
    raised = rise + (0 if log_boost is None else log_boost)
    return np.asarray(stuck * np.minimum(raised, np.log(MOST_BOOST)))
