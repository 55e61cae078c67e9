"""The checks that the kept draws must pass. Each states its figure and its threshold."""

import numpy as np

from ptmpi.estimate.errors import Estimate, effective_sizes, standard_error
from ptmpi.estimate.stationarity import kept_p_value
from ptmpi.estimate.statistics import Batch, ChainStatistics
from ptmpi.model import Model
from ptmpi.policy import POLICY
from ptmpi.record import Check

LEAST_ESS_WITHOUT_TARGET = 1000
COMMON = 0.05  # of the draws, from which underrated points count as common
LADDER_ERRORS = 4.0  # standard errors by which the ladder's evidence may exceed the bridge's
LADDER_SLACK = 0.05  # nats besides, since a smaller gap is no sign of a missing mode
VAGUE_LADDER = 0.15  # nats of error, past which that would let a missed half of the mass pass


def size_check(ess: float, target: float | None) -> Check:
    target = target or LEAST_ESS_WITHOUT_TARGET
    finding = f"The effective size is {ess:,.0f}, and must be {target:,.0f}."
    return Check("effective size", ess >= target, finding)


def least_draws(doubt: float) -> int:
    """The effective ones that each chain must hold."""
    return round(float(np.interp(doubt, [0, 1], POLICY.draws_per_chain)))


def mixing_check(whole: Batch, chains: int, doubt: float) -> Check:
    """`doubt` is what the attempts leave, beside that of the kept rounds themselves."""
    ess, least = float(effective_sizes(whole).min()), least_draws(max(whole.doubt, doubt))
    finding = f"Each T=1 chain holds {ess / chains:,.1f} effective draws, and must hold {least:g}."
    return Check("mixing", ess >= least * chains, finding)


def doubling_check(before: int, since: int) -> Check:
    """What took long to learn may still be growing, and needs as long again to show it."""
    if not before:
        return Check("doubling", None, "The walkers had settled before the warm-up began.")
    finding = (
        f"Each walker has made {since:,} draws since the warm-up, and must make the {before:,} "
        "that the warm-up needed."
    )
    return Check("doubling", since >= before, finding)


def drift_check(statistics: ChainStatistics) -> Check:
    if len(statistics.batches) < 3 or statistics.whole.draws < statistics.retest_at:
        finding = "Too few draws have been kept since the start, or since they last drifted."
        return Check("no drift", False, finding)
    p_value, least = kept_p_value(statistics), POLICY.false_alarm
    finding = f"Early and late draws agree with p = {p_value:.2g}, which must be {least:g} or more."
    return Check("no drift", p_value >= least, finding)


def weights_check(statistics: ChainStatistics, bridge: Estimate | None) -> Check:
    """Where the proposal is too thin, importance sampling sees mass that the chains may lack."""
    name, whole = "importance weights", statistics.whole
    if bridge is None:
        return Check(name, None, "This needs the mixture move.")
    weighed, held = whole.underrated / whole.proposals
    weighed = weighed * np.exp(statistics.rough_log_evidence - bridge.value)
    # The weights' own scatter counts only as far as the chains confirm that such points are common.
    error = np.hypot(standard_error(held), standard_error(weighed) * min(1, held.mean() / COMMON))
    allowed = held.mean() + 3 * error + 2 * POLICY.notable_mass
    finding = (
        f"Proposals of high weight hold {weighed.mean():.1%} of the mass. The chains have "
        f"{held.mean():.1%} of their draws at such points, which allows {allowed:.1%}."
    )
    advice = "The chains may lack part of the posterior."
    return Check(name, bool(weighed.mean() <= allowed), finding, advice)


def tails_check(statistics: ChainStatistics, model: Model, ess: float) -> Check:
    """Chains fill a tail slowly where the proposal is thin, so its draws may end before it does.

    Longer ones fill more of it, so the limit grows with a high `ess`, and every run can end.
    """
    if not statistics.whole.proposals:
        return Check("tails", None, "This needs the mixture move.")
    shares, names = statistics.thin_tails(model.has_tails), model.names
    most = POLICY.thin_tail * max(1, ess / POLICY.thin_tail_ess)
    side, column = divmod(int(shares.argmax()), len(names))
    finding = (
        f"The proposal is thinnest in the {('lower', 'upper')[side]} tail of {names[column]}, at "
        f"{max(shares.max(), 0):.1%} of the draws, which must be under {most:.1%}."
    )
    advice = "That tail may go on beyond the draws."
    return Check("tails", bool(shares.max() < most), finding, advice)


def ladder_check(bridge: Estimate | None, ladder: Estimate | None, whole: Batch) -> Check:
    """MBAR over the ladder does not rely on the proposal, so it may see mass that this lacks."""
    name = "evidence estimates agree"
    if bridge is None or ladder is None:
        return Check(name, None, "This needs both the mixture move and more than one rung.")
    gap, error = ladder.value - bridge.value, float(np.hypot(bridge.error, ladder.error))
    if whole.round_trips < POLICY.least_round_trips or error > VAGUE_LADDER:
        return Check(name, None, "The hot rungs have had too few steps to test the evidence.")
    allowed = LADDER_ERRORS * error + LADDER_SLACK
    if gap < -allowed:
        return Check(name, None, "The hot rungs have not settled enough to test the evidence.")
    finding = (
        f"The ladder's log evidence less the bridge's is {gap:+.2f}, and may be {allowed:+.2f}."
    )
    return Check(name, gap < allowed, finding, "A mode may be missing.")


def round_trip_check(whole: Batch) -> Check:
    least = POLICY.least_round_trips
    finding = (
        "The proposal covers too little, so tempering must do the rest. States have made "
        f"{whole.round_trips:,} round trips, and must make {least}."
    )
    return Check("round trips", whole.round_trips >= least, finding)
