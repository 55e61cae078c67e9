"""Before any work: is this the stored run's model, and does every rank have it?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import bdtr

from ptmpi.arrays import Floats
from ptmpi.calls.evaluator import Evaluator
from ptmpi.errors import InputError
from ptmpi.identity import declared
from ptmpi.identity.choosing import COMMON, Choice, choose_probes
from ptmpi.identity.probes import differing, probes_at, take
from ptmpi.identity.remapping import StoredRun
from ptmpi.model import Evaluation, Model
from ptmpi.model.checking import two_values
from ptmpi.model.returns import is_zero
from ptmpi.model.tolerance import TOLERANCE, Tolerance
from ptmpi.mpi.collective import collectively, on_rank_zero
from ptmpi.mpi.communicator import Communicator
from ptmpi.options import Options
from ptmpi.record import Job, ModelFingerprint, Probes

_BLOB_ROWS = 8
_SAME_DERIVED = 1e-3  # of a derived parameter's spread
_SAME_CONSTANT = 1e-5  # of its value, if it has no spread
_FALSE_POSITIVE_RATE = 1e-5


def confirm_model(
    comm: Communicator,
    evaluator: Evaluator,
    stored: StoredRun | None,
    job: Job | None,
    options: Options,
) -> None:
    """Every rank calls this, and every rank raises if the model is not the right one.

    Only rank 0 knows the `stored` run, and the `job` that is asked for now.
    """

    def choose() -> Choice:
        with evaluator.inside_model():
            return choose_probes(evaluator.model, stored, options, comm.size)

    def evaluate_share() -> Evaluation:
        if latent.shape[1] != evaluator.model.dim:
            raise InputError("the model has other parameters than on rank 0")
        mine = np.vstack([latent[:COMMON], latent[COMMON + comm.rank :: comm.size]])
        evaluator.take_counts()
        found = evaluator.evaluate(evaluator.stop_flag.check, mine, nan_is_zero=True)
        values = without_timeouts(found.log_likelihood, evaluator.take_counts().timeouts)
        return replace(found, log_likelihood=values)

    choice = on_rank_zero(comm, choose)
    latent = comm.broadcast(choice.probes.latent if choice else np.empty(0))
    shares = comm.gather(collectively(comm, evaluate_share))
    on_rank_zero(
        comm, lambda: _judge(evaluator, stored, job, choice, shares) if job and choice else None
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


def _judge(
    evaluator: Evaluator,
    stored: StoredRun | None,
    job: Job,
    choice: Choice,
    shares: Sequence[Evaluation],
) -> None:
    model, probes, tolerance, first = evaluator.model, choice.probes, choice.tolerance, shares[0]
    values, ranks = np.empty(len(probes.points)), np.zeros(len(probes.points), int)
    values[:COMMON] = first.log_likelihood[:COMMON]
    for rank, share in enumerate(shares):
        rows = slice(COMMON + rank, None, len(shares))
        values[rows], ranks[rows] = share.log_likelihood[COMMON:], rank
        if differing(model, first.points[:COMMON], share.points[:COMMON]).any():
            raise _rank_error(rank, "the priors give other points")
        common = values[:COMMON], share.log_likelihood[:COMMON]
        for row in np.flatnonzero(tolerance.exceeded(*common))[:1]:
            require_repeatable(evaluator, probes.latent, row, common[1][row], rank, tolerance)
    if stored is None or stored.fingerprint is None:
        return
    with evaluator.inside_model():
        now = probes_at(model, probes.latent, values)
        finding = _change_in_prior(model, probes, now)
    jobs = stored.record.job, job
    changed = np.flatnonzero(tolerance.exceeded(probes.log_likelihood, now.log_likelihood))
    if finding:
        finding = declared.prior_difference(*jobs) or finding
    elif len(changed):
        row = changed[0]
        require_repeatable(evaluator, probes.latent, row, values[row], ranks[row], tolerance)
        before, after = probes.log_likelihood[row], now.log_likelihood[row]
        finding = _describe_values(model, probes.points[row], before, after)
    else:
        with evaluator.inside_model():
            finding = _change_in_derived(model, probes, choice.draws)
        # Before the first state, a constraint may be added to mend a failure.
        if not finding and stored.restart is not None and stored.restart.next_round:
            fresh = values[len(values) - choice.fresh :]
            finding = _change_in_zeros(model, stored.fingerprint, fresh)
    if finding:
        raise InputError(
            "the model or its data changed since the run was saved "
            f"({'; '.join([finding, *declared.possible_causes(*jobs)])}): "
            "restore them, or give a new output folder"
        )


def require_repeatable(
    evaluator: Evaluator, latent: Floats, row: int, value: float, rank: int, tolerance: Tolerance
) -> None:
    """Raise unless rank 0 also gets the `value` that `rank` got for a row of `latent`."""
    evaluate, pair = partial(evaluator.call, nan_is_zero=True), latent[[row, row - 1]]
    mine, _, again = (evaluate(pair[[index]]) for index in (0, 1, 0))
    values = np.concatenate([mine.log_likelihood, again.log_likelihood])
    if not tolerance.exceeded(values[0], values[1]):
        if not tolerance.exceeded(values[0], np.asarray(value)):
            return
        if rank:
            raise _rank_error(
                rank, _describe_values(evaluator.model, mine.points[0], values[0], value)
            )
        values[1] = value
    raise two_values(evaluator.model, evaluate, pair, values, tolerance)


def _change_in_prior(model: Model, old: Probes, new: Probes) -> str:
    both = np.isfinite(old.log_prior) & np.isfinite(new.log_prior)
    tolerance = Tolerance(old.log_prior[both].max(initial=-np.inf))
    for row in np.flatnonzero(both)[tolerance.exceeded(old.log_prior[both], new.log_prior[both])]:
        return _describe(
            model, old.points[row], "log-prior", old.log_prior[row], new.log_prior[row]
        )
    return ""


def _change_in_zeros(model: Model, fingerprint: ModelFingerprint, fresh: Floats) -> str:
    before, now = fingerprint.log_evidence_offset, model.log_evidence_offset
    allowed = 2 * TOLERANCE + 5 * model.log_evidence_offset_error
    if before is not None and now is not None and abs(now - before) > allowed:
        return (
            "the constraints, log_prior and interchangeable components add "
            f"{now:.3f} to the log evidence in place of {before:.3f}"
        )
    zeros, share = int((is_zero(fresh) | np.isnan(fresh)).sum()), fingerprint.zero_share
    if len(fresh) and bdtr(zeros, len(fresh), share) < _FALSE_POSITIVE_RATE:
        return f"the likelihood is zero on {zeros / len(fresh):.0%} of the prior, not {share:.0%}"
    return ""


def _change_in_derived(model: Model, probes: Probes, draws: Probes) -> str:
    """Stored draws are the test. A run that has none yet has only its probes."""
    known = np.flatnonzero(~np.isnan(probes.derived).all(axis=1))
    old = draws if len(draws.points) else take(probes, known)
    if not old.derived.size:
        return ""

    def derive() -> Floats:
        blobs = old.derived[:, old.derived.shape[1] - len(model.blobs) :].copy()
        if model.blobs and old is draws:  # each costs a call, so few are compared
            rows, _ = model.likelihood.log_density(old.points[:_BLOB_ROWS], nan_is_zero=True)
            values, _, found = model.likelihood.split(rows)
            np.copyto(blobs[:_BLOB_ROWS], found, where=~is_zero(values)[:, None])
        return model.derive(old.points, blobs)

    now = derive()
    with np.errstate(invalid="ignore"):  # one may draw random numbers, such as a simulated datum
        noise = np.nan_to_num(np.abs(now - derive()), posinf=0).max(axis=0)
    for column, parameter in enumerate(model.derived_parameters):
        before, after = old.derived[:, column], now[:, column]
        finite = before[np.isfinite(before)]
        spread = np.abs(finite - np.median(finite)).mean() if len(finite) else 0.0
        allowed = 1e-12 if spread else _SAME_CONSTANT, _SAME_DERIVED * spread + 20 * noise[column]
        for row in np.flatnonzero(~np.isclose(before, after, *allowed, equal_nan=True)):
            name = f"derived parameter {parameter.name}"
            return _describe(model, old.points[row], name, before[row], after[row])
    return ""
