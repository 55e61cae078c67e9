"""The grounds on which a run is called converged."""

import numpy as np

from ptmpi.arrays import Ints
from ptmpi.engine.judging.estimates import FALSE_ALARM, agreement_chance, overall_drift_chance
from ptmpi.engine.judging.evidence import Evidence
from ptmpi.engine.judging.ledger import Epoch, Ledger
from ptmpi.record import Check, Outcome

ESS, EVIDENCES = "effective size", "evidence estimates agree"
LONGER = "Resume with a larger budget."
LEAST_ESS_WITHOUT_TARGET = 1000
MOST_R_HAT = 1.05
DRAWS_PER_CHAIN = 4  # effective ones; chains that never moved would still give one each
LADDER_SLACK = 0.08  # nats a rung, for the bias of hot rungs that step seldom
VAGUE = 3.0  # nats of error, past which agreement is no test
EVIDENCE_PRECISION = 0.65  # the error aimed for, in units of 1 / sqrt(ess)


def size_check(ess: float, target: float | None) -> Check:
    target = target or LEAST_ESS_WITHOUT_TARGET
    return Check(
        ESS, ess >= target, f"The effective size is {ess:,.0f}, for {target:,.0f} wanted.", LONGER
    )


def is_enough(outcome: Outcome, ess: float) -> bool:
    """Whether to stop. A run goes on a while for a precise evidence, but not at any price."""
    if outcome.ess < ess or any(c.passed is False for c in outcome.checks if c.name != ESS):
        return False
    error = outcome.log_evidence_error or 0
    return bool(error < EVIDENCE_PRECISION / np.sqrt(ess) or outcome.ess > 2.5 * ess)


def warm_up_check(finding: str) -> Check:
    return Check("warm-up", False, finding, LONGER)


def hunt_check(hunts: int, empty: int, wanted: int) -> Check:
    finding = f"The last {empty} of {hunts} hunts found no new mode; {wanted} in a row must not."
    return Check("mode hunt", empty >= wanted, finding, LONGER)


def r_hat(ess: float, walkers: int) -> float:
    """Gelman and Rubin's ratio over the walkers, for the slowest of the monitored quantiles."""
    return float(max(1 - walkers / ess, 1e-4) ** -0.5)


def mixing_check(ess: float, walkers: int, cells: int) -> Check:
    ratio = r_hat(ess, walkers)
    finding = f"R-hat is {ratio:.3f}, and each T=1 chain holds {ess / cells:,.1f} effective draws."
    return Check("mixing", ratio < MOST_R_HAT and ess >= DRAWS_PER_CHAIN * cells, finding, LONGER)


def drift_check(ledger: Ledger) -> Check:
    if len(ledger.epochs) < 3:
        return Check("no drift", False, "Too few rounds have been kept to test for drift.", LONGER)
    chance = overall_drift_chance(ledger)
    finding = f"Early and late draws differ as much as they would by chance with p = {chance:.2g}."
    return Check("no drift", chance >= FALSE_ALARM, finding, LONGER)


def populations_check(whole: Epoch, log_pivot: float, population: Ints) -> Check:
    chance = agreement_chance(whole, log_pivot, population)
    finding = (
        f"{population.max() + 1} populations differ in parameters, mode weights and evidence "
        f"as much as they would by chance with p = {chance:.2g}."
    )
    return Check("populations agree", chance >= FALSE_ALARM, finding, LONGER)


def evidences_check(bridge: Evidence | None, ladder: Evidence | None, rungs: int) -> Check:
    if bridge is None or ladder is None:
        return Check(EVIDENCES, None, "This needs both the mixture move and more than one rung.")
    gap, error = ladder.value - bridge.value, float(np.hypot(bridge.error, ladder.error))
    finding = f"The ladder's log evidence differs from the mixture's by {gap:+.2f} +/- {error:.2f}."
    agree = abs(gap) < 3.5 * error + LADDER_SLACK * rungs
    if agree and error > VAGUE:
        return Check(
            EVIDENCES, None, f"{finding} Its rungs overlap too little for that to say much."
        )
    return Check(
        EVIDENCES, agree, finding, f"A mode may be missing, or the hot rungs unsettled. {LONGER}"
    )


def weights_check(whole: Epoch) -> Check:
    name, (count, summed, squares) = "importance weights", whole.importance
    if not count:
        return Check(name, None, "This needs the mixture move.")
    effective, largest = summed**2 / (squares + 1e-300), whole.largest_weight / (summed + 1e-300)
    finding = (
        f"{count:,.0f} independent proposals count as {effective:,.0f}, "
        f"and the heaviest has {largest:.1%} of the weight."
    )
    advice = f"The mixture misses part of the posterior. {LONGER}"
    return Check(name, bool(effective >= 40 and largest < 0.12), finding, advice)
