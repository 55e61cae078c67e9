"""The multiplier in the default method: it frees stuck walkers, and only during the warm-up."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Bools
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.trace import Trace
from ptmpi.tempering.multiplier import MOST_BOOST, multiplier

MOST_BOOSTED_ROUNDS = 4
BAD_LUCK = 1e-6  # the chance of so long a wait for a typical walker
STEPS_PER_MULTIPLICATION = 2


def stuck_walkers(run: Run, trace: Trace) -> Bools:
    """Those with a T=1 state that outlasted the whole round and its review, (walkers,)."""
    accepted, first = trace.offers.accepted, trace.cold.latent[0]
    typical = min(float(np.median(accepted.mean(axis=0))), 0.5)
    if typical and (1 - typical) ** (trace.steps - 1) > BAD_LUCK:
        return np.zeros(accepted.shape[-1], dtype=bool)
    # By the states themselves, since a jump of length zero counts as accepted.
    still = (run.grid.latent[: len(first)] == first).all(axis=-1)
    return np.asarray(still.any(axis=0))


def free_stuck(before: Run, run: Run, trace: Trace) -> Run:
    """Boost the next round's stuck walkers. `before` and `run` lie either side of the review.

    A ledger that the review opened is taken back, until a round has run without any boost.
    """
    if before.ledger:
        return run
    boosted, stuck = before.plan.log_boost, stuck_walkers(run, trace)
    stuck &= sum(mark.boost > 1 for mark in run.outcome.history) < MOST_BOOSTED_ROUNDS
    if boosted is None and not stuck.any():
        return run
    rise = np.log(multiplier(0.0)) * trace.steps / STEPS_PER_MULTIPLICATION
    log_boost = stuck * np.minimum(rise + (0 if boosted is None else boosted), np.log(MOST_BOOST))
    plan = replace(run.plan, log_boost=log_boost if stuck.any() else None)
    rough_draws = run.rough_draws if boosted is None else before.rough_draws
    return replace(run, plan=plan, ledger=None, rough_draws=rough_draws)
