"""Bring rank 0's work to an end, whatever ends it: save, and let the other ranks go.

The save comes before any message. Some launchers kill the ranks within a second of SIGTERM, and
a message over a dead link may crash the MPI library.
"""

import traceback

from ptmpi.errors import ModelError, StorageError
from ptmpi.parallel.failure import Failure
from ptmpi.parallel.signals import Stopped
from ptmpi.parallel.team import Channel
from ptmpi.session.leader import Leader
from ptmpi.session.limits import MEMORY_ADVICE
from ptmpi.session.progress import name_ranks
from ptmpi.session.stops import history, refuse_requeue
from ptmpi.storage.snapshot import Snapshot

_SECONDS_AFTER_FAILURE = 6.0
_SECONDS_FOR_LAST_CURVES = 2.0


def lead(leader: Leader) -> Snapshot:
    try:
        _work_and_save(leader)
    except BaseException as error:
        _dismiss(leader, Failure.of(error))
        raise
    finally:
        leader.crew.team.on_late = lambda ranks, seconds: None  # the last save stays the last
        history.has_gained |= leader.has_gained
    _dismiss(leader, Failure(Stopped, "stopped", ""))
    return leader.keeper.snapshot


def _work_and_save(leader: Leader) -> None:
    try:
        with leader.crew.delegates.blaming(leader.crew.worker.alarm):
            leader.work()
            if leader.crew.pace.seconds_per_row > 0.1:
                leader.save("running")  # the predictions will take a while
            leader.save(None, _SECONDS_FOR_LAST_CURVES)
    except Stopped as reason:
        _stop(leader, str(reason))
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # frees their arrays for the save
        shortage = MemoryError(f"out of memory ({error}): {MEMORY_ADVICE}")
        _fail(leader, shortage)
        raise shortage from None
    except BaseException as error:
        _fail(leader, error)
        raise
    finally:
        leader.progress.close()


def _stop(leader: Leader, reason: str) -> None:
    leader.save("stopped")
    kept = "" if leader.keeper.folder is None else f"; saved in {leader.keeper.folder.path}"
    leader.progress.note(f"stopped by {reason}{kept}")
    _call_off(leader, leader.crew.team.patience)
    hang = leader.crew.tally().hang
    if late := leader.crew.delegates.late():
        hang = hang or f"{name_ranks(late)} did not answer. The log names any call that was stuck"
    leader.failure = hang
    if hang or leader.has_unsaved_work:  # answers have come in meanwhile
        leader.save("stopped")
    try:
        if not leader.has_gained or (hang and hang == leader.earlier.failure):
            refuse_requeue(reason, hang)
    except ModelError as error:
        _save_after_failure(leader, error)
        raise
    if hang:
        leader.progress.say(hang)


def _fail(leader: Leader, error: BaseException) -> None:
    if not isinstance(error, StorageError):
        _save_after_failure(leader, error)
    _call_off(leader, _SECONDS_AFTER_FAILURE)


def _call_off(leader: Leader, seconds: float) -> None:
    leader.crew.delegates.halt()
    leader.crew.delegates.settle(seconds)


def _save_after_failure(leader: Leader, error: BaseException) -> None:
    leader.failure = Failure.of(error).message
    try:
        leader.save("failed")
    except Exception as second:  # the first failure is the one to raise
        leader.progress.say(f"the work since the last save is lost: {second}")


def _dismiss(leader: Leader, reason: Failure) -> None:
    delegates, team = leader.crew.delegates, leader.crew.team
    if late := delegates.late():
        leader.progress.say(f"no answer from {name_ranks(late)}: ending every rank by force")
        reason.explain()
        team.abort(reason.status)
    for rank in range(1, team.size):
        team.send(rank, Channel.ORDER, None)
