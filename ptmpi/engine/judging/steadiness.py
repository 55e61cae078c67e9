"""Signs, in a single round at T=1, that the walkers have not yet settled."""

from dataclasses import dataclass

import numpy as np

from ptmpi.engine.judging.estimates import NOTABLE_MODE, has_moved_away
from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.learning.shares import drifts
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.engine.warmup.settling import usual_ratio
from ptmpi.mixture.modes import Atlas
from ptmpi.tempering.bridge import best_guess

READ_DRAWS = 12_000  # the latest of a long round are enough
YOUNG = 3  # epochs; an older ledger has the power to test for drift itself
SUDDEN_RISE = 0.2  # nats of evidence
STICKY = 2.0  # nats by which the mixture underrates a point, which then holds its walker for long


@dataclass(frozen=True)
class Reading:
    log_evidence: float  # a rough one
    drifting: bool  # some move is carrying the walkers up or down the likelihood
    unfilled: bool  # there is mass that the walkers have yet to fill
    sticky: float  # the share of walkers at points that independent draws are slow to leave


def read(sampler: Sampler, run: Run, trace: Trace) -> Reading:
    tally, copies = trace.tally, run.plan.copies
    drifting = bool(drifts(tally.scores[:copies].sum(0), tally.travel[:copies].sum(0), 3.7).any())
    drawn = ~np.isnan(trace.offers.log_weight)
    drawn[: -(1 + READ_DRAWS // drawn[0].size)] = False
    if not drawn.any():
        return Reading(
            usual_ratio(run.plan.cold, run.grid[:copies], sampler.space), drifting, False, 0.0
        )
    proposed, held = trace.offers.log_weight[drawn], trace.offers.log_weight_held[drawn]
    log_evidence = best_guess(proposed, held)
    # Importance sampling sees mass that the chains have yet to fill; the bridge does not.
    weights = np.exp(np.minimum(proposed - log_evidence, 3))
    unfilled = weights.mean() > 1.05 + 1.5 * weights.std() / np.sqrt(weights.size)
    risen = run.ledger is not None and log_evidence > run.ledger.log_guess + SUDDEN_RISE
    sticky = float((held > log_evidence + STICKY).mean())
    return Reading(log_evidence, drifting, bool(unfilled or risen), sticky)


def has_gone_stale(ledger: Ledger, reading: Reading) -> bool:
    """Whether the chains have left the posterior for which the ledger was opened."""
    return has_moved_away(ledger) or (
        (reading.drifting or reading.unfilled) and len(ledger.epochs) <= YOUNG
    )


def modes_differ(old: Atlas, new: Atlas) -> bool:
    def has_more(first: Atlas, second: Atlas) -> bool:
        light = min(NOTABLE_MODE, 0.25 / first.modes)
        return bool((first.weights > 2 * light).sum() > (second.weights > light / 4).sum())

    return has_more(old, new) or has_more(new, old)
