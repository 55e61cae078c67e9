"""Whether a stored result already gives what is asked for, when no engine state can tell."""

import math
from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.evaluator import Evaluator
from ptmpi.identity.probes import cold_points, nearest
from ptmpi.record import Restart, Status
from ptmpi.run.progress import Progress
from ptmpi.run.resuming import OpenedJob
from ptmpi.settings import Settings
from ptmpi.store.snapshot import Snapshot

_NEIGHBOURS = 256
_NEGLIGIBLE = 10.0  # nats below the lowest draw


def as_stored(evaluator: Evaluator, opened: OpenedJob, progress: Progress) -> Snapshot | None:
    """The earlier result, if nothing more is asked for. Call it once the model is confirmed."""
    if opened.stored is None or opened.folder is None:
        return None
    earlier, stored, folder = opened.earlier, opened.stored.save, opened.folder
    status = None if earlier is None else _final_status(earlier, opened.settings)
    if earlier is None or status is None or _has_new_guess(evaluator, earlier, opened.restart):
        if opened.stored.map_has_moved or not stored.cache:
            cause = "the priors' latent map" if stored.cache else "ptmpi's code, or a move,"
            start = "the stored walkers" if opened.restart else "the start"
            progress.say(f"{cause} has changed since the last save: continuing from {start}")
        return None
    if earlier.is_from_format_1 and status == "converged" and earlier.outcome.ess:
        progress.say(
            "this run was judged converged by an earlier version's checks: "
            f"an ess above {math.ceil(earlier.outcome.ess):,} has it checked again"
        )
    if earlier.is_from_format_1 and len(evaluator.model.guess):
        progress.note("this run did not record its guesses: to search a new one, raise ess")
    job = replace(opened.snapshot.job, versions=earlier.job.versions, guess=earlier.job.guess)
    snapshot = replace(earlier, job=job, outcome=replace(earlier.outcome, status=status))
    if status != earlier.outcome.status:
        key = opened.key if stored.cache else ""
        folder.add_state(replace(stored, snapshot=snapshot).sections(key))
    return snapshot


def _final_status(stored: Snapshot, settings: Settings) -> Status | None:
    """None if there is more to do."""
    outcome, before = stored.outcome, stored.job.settings
    # A search for the best fit converges with no effective size.
    if outcome.converged and (not outcome.ess or outcome.ess >= (settings.ess or np.inf)):
        return "converged"
    limits = (settings.ess, before["ess"]), (settings.max_evaluations, before["max_evaluations"])
    asks_no_more = all(now == old or (now and old and now < old) for now, old in limits)
    if asks_no_more and outcome.status in ("converged", "unconverged") and not stored.lost_ess:
        return outcome.status
    return "unconverged" if outcome.evaluations >= (settings.budget or np.inf) else None


def _has_new_guess(evaluator: Evaluator, stored: Snapshot, restart: Restart | None) -> bool:
    model = evaluator.model
    if not len(model.guess):
        return False
    if stored.job.guess is None:  # format 1
        return restart is not None and _is_on_another_peak(evaluator, model.guess, restart)
    old = np.reshape(stored.job.guess, (-1, model.dim))
    same = np.isclose(model.to_points(model.guess)[:, None], old, rtol=1e-9, atol=0)
    return not all(rows.all(axis=1).any() for rows in same)


def _is_on_another_peak(evaluator: Evaluator, guess: Floats, restart: Restart) -> bool:
    """Format 1 recorded no guesses. One that fits well, beyond a valley, has not been searched."""
    latent, values = cold_points(restart, _NEIGHBOURS)
    if not len(latent):
        return False
    middle = (guess + latent[nearest(latent, guess, latent)]) / 2
    found = evaluator.call(np.vstack([guess, middle]), nan_is_zero=True).log_likelihood
    at_guess, between = np.split(found, 2)
    is_apart = between < np.minimum(at_guess, values.min())
    return bool((is_apart & (at_guess > values.min() - _NEGLIGIBLE)).any())
