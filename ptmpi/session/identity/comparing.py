"""Before any work: is this the stored run's model, and does every rank have it?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import bdtr

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model import Evaluation, Model
from ptmpi.model.checking import TOLERANCE, Tolerance, is_zero, two_values
from ptmpi.parallel.failure import on_rank_zero, together
from ptmpi.parallel.team import Check, Team
from ptmpi.record import ModelFingerprint, Probes
from ptmpi.session.caller import Caller
from ptmpi.session.identity import declared
from ptmpi.session.identity.choosing import COMMON, Choice, choose_probes
from ptmpi.session.identity.probes import differing, probes_at, take
from ptmpi.session.opening import Opening
from ptmpi.session.options import Options

_SAME_DERIVED = 1e-3  # of a derived parameter's spread
_SAME_CONSTANT = 1e-5  # of its value, if it has no spread
_FALSE_ALARM = 1e-5


def confirm_model(
    team: Team, caller: Caller, opening: Opening | None, options: Options, check: Check
) -> None:
    """Every rank calls this, and every rank raises if the model is not the right one."""

    def choose() -> Choice:
        assert opening is not None
        with caller.inside_model():
            return choose_probes(caller.model, opening, options, team.size)

    def evaluate_share() -> Evaluation:
        if latent.shape[1] != caller.model.dim:
            raise InputError("the model has other parameters than on rank 0")
        mine = np.vstack([latent[:COMMON], latent[COMMON + team.rank :: team.size]])
        caller.take_tally()
        found = caller.evaluate(check, mine, nan_is_zero=True)
        values = without_timeouts(found.log_likelihood, caller.take_tally().timeouts)
        return replace(found, log_likelihood=values)

    stored = on_rank_zero(team, choose)
    latent = team.share(stored.probes.latent if stored else np.empty(0))
    shares = team.gather(together(team, evaluate_share))
    on_rank_zero(
        team, lambda: _judge(caller, opening, stored, shares) if opening and stored else None
    )


def without_timeouts(values: Floats, timeouts: int) -> Floats:
    """A call that timed out counts as zero in a run, but says nothing about the model."""
    return np.where(is_zero(values) & (timeouts > 0), np.nan, values)


def _rank_error(rank: int, finding: str) -> InputError:
    return InputError(
        f"on rank {rank}, the model differs from rank 0's ({finding}): every rank must read the "
        "same data, and simulate any with a fixed seed"
    )


def _describe_values(model: Model, point: Floats, before: float, now: float) -> str:
    old, new = (f"{value:.12g}".replace("-inf", "-inf or NaN") for value in (before, now))
    return _describe(model, point, "log-likelihood", old, new)


def _describe(model: Model, point: Floats, name: str, before: object, now: object) -> str:
    return f"at {model.signature.describe(point)}, the {name} is {now} in place of {before}"


def _judge(caller: Caller, opening: Opening, stored: Choice, shares: Sequence[Evaluation]) -> None:
    model, probes, tolerance, first = caller.model, stored.probes, stored.tolerance, shares[0]
    values, ranks = np.empty(len(probes.points)), np.zeros(len(probes.points), int)
    values[:COMMON] = first.log_likelihood[:COMMON]
    for rank, share in enumerate(shares):
        rows = slice(COMMON + rank, None, len(shares))
        values[rows], ranks[rows] = share.log_likelihood[COMMON:], rank
        if differing(model, first.points[:COMMON], share.points[:COMMON]).any():
            raise _rank_error(rank, "the priors give other points")
        common = values[:COMMON], share.log_likelihood[:COMMON]
        for row in np.flatnonzero(tolerance.exceeded(*common))[:1]:
            require_repeatable(caller, probes.latent, row, common[1][row], rank, tolerance)
    if opening.stored is None or opening.fingerprint is None:
        return
    with caller.inside_model():
        now = probes_at(model, probes.latent, values)
        finding = _change_in_prior(model, probes, now)
    jobs = opening.stored.snapshot.job, opening.snapshot.job
    changed = np.flatnonzero(tolerance.exceeded(probes.log_likelihood, now.log_likelihood))
    if finding:
        finding = declared.prior_difference(*jobs) or finding
    elif len(changed):
        row = changed[0]
        require_repeatable(caller, probes.latent, row, values[row], ranks[row], tolerance)
        before, after = probes.log_likelihood[row], now.log_likelihood[row]
        finding = _describe_values(model, probes.points[row], before, after)
    else:
        with caller.inside_model():
            finding = _change_in_derived(model, probes, stored.draws)
        # Before the first state, a constraint may be added to mend a failure.
        if not finding and opening.restart is not None:
            blind = values[len(values) - stored.blind :]
            finding = _change_in_zeros(model, opening.fingerprint, blind)
    if finding:
        raise InputError(
            "the model or its data changed since the run was saved "
            f"({'; '.join([finding, *declared.possible_causes(*jobs)])}): "
            "restore them, or give a new output folder"
        )


def require_repeatable(
    caller: Caller, latent: Floats, row: int, value: float, rank: int, tolerance: Tolerance
) -> None:
    """Raise unless rank 0 also gets the `value` that `rank` got for a row of `latent`."""
    evaluate, pair = partial(caller.call, nan_is_zero=True), latent[[row, row - 1]]
    mine, _, again = (evaluate(pair[[index]]) for index in (0, 1, 0))
    values = np.concatenate([mine.log_likelihood, again.log_likelihood])
    if not tolerance.exceeded(values[0], values[1]):
        if not tolerance.exceeded(values[0], np.asarray(value)):
            return
        if rank:
            raise _rank_error(
                rank, _describe_values(caller.model, mine.points[0], values[0], value)
            )
        values[1] = value
    raise two_values(caller.model, evaluate, pair, values, tolerance)


def _change_in_prior(model: Model, old: Probes, new: Probes) -> str:
    both = np.isfinite(old.log_prior) & np.isfinite(new.log_prior)
    tolerance = Tolerance(old.log_prior[both].max(initial=-np.inf))
    for row in np.flatnonzero(both)[tolerance.exceeded(old.log_prior[both], new.log_prior[both])]:
        return _describe(
            model, old.points[row], "log-prior", old.log_prior[row], new.log_prior[row]
        )
    return ""


def _change_in_zeros(model: Model, fingerprint: ModelFingerprint, blind: Floats) -> str:
    before, now = fingerprint.log_evidence_offset, model.log_evidence_offset
    allowed = 2 * TOLERANCE + 5 * model.log_evidence_offset_error
    if before is not None and now is not None and abs(now - before) > allowed:
        return (
            "the constraints, log_prior and interchangeable components add "
            f"{now:.3f} to the log evidence in place of {before:.3f}"
        )
    zeros, share = int((is_zero(blind) | np.isnan(blind)).sum()), fingerprint.zero_share
    if len(blind) and bdtr(zeros, len(blind), share) < _FALSE_ALARM:
        return f"the likelihood is zero on {zeros / len(blind):.0%} of the prior, not {share:.0%}"
    return ""


def _change_in_derived(model: Model, probes: Probes, draws: Probes) -> str:
    """Stored draws are the test. A run that has none yet has only its probes."""
    known = np.flatnonzero(~np.isnan(probes.derived).all(axis=1))
    old = draws if len(draws.points) else take(probes, known)
    if not old.derived.size:
        return ""
    now = model.derive(old.points)
    with np.errstate(invalid="ignore"):  # one may draw random numbers, such as a simulated datum
        noise = np.nan_to_num(np.abs(now - model.derive(old.points)), posinf=0).max(axis=0)
    for column, parameter in enumerate(model.derived_parameters):
        before, after = old.derived[:, column], now[:, column]
        finite = before[np.isfinite(before)]
        spread = np.abs(finite - np.median(finite)).mean() if len(finite) else 0.0
        allowed = 1e-12 if spread else _SAME_CONSTANT, _SAME_DERIVED * spread + 20 * noise[column]
        for row in np.flatnonzero(~np.isclose(before, after, *allowed, equal_nan=True)):
            name = f"derived parameter {parameter.name}"
            return _describe(model, old.points[row], name, before[row], after[row])
    return ""
