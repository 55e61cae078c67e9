"""The two estimates of the evidence: from the T=1 mixture, and from the ladder."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.judging.estimates import epochs_holding, standard_error
from ptmpi.engine.judging.ledger import Ledger, total
from ptmpi.tempering.bridge import bridge_estimate


@dataclass(frozen=True)
class Evidence:
    value: float
    error: float


def bridge_evidence(ledger: Ledger) -> Evidence | None:
    sums = total(ledger.epochs).bridge
    if not sums.any(axis=1).all():
        return None
    value, influence = bridge_estimate(sums, ledger.log_pivot)
    return Evidence(value, float(standard_error(influence)))


def ladder_evidence(ledger: Ledger, support: Floats) -> Evidence | None:
    """From the latest draws, since the hot rungs settle last."""
    later = total(ledger.epochs[epochs_holding(ledger, 0.65) if len(ledger.epochs) > 1 else 0 :])
    snapshots, summed, unbridged = later.ladder
    # The rung at beta = 0 covers only the part of the prior where the likelihood is not zero.
    found, drawn = support
    if not snapshots or found < 1:
        return None
    variance = standard_error(later.ladder_influence / snapshots) ** 2 + 1 / found - 1 / drawn
    variance += (unbridged / snapshots) ** 2 / 3
    return Evidence(float(summed / snapshots + np.log(found / drawn)), float(np.sqrt(variance)))
