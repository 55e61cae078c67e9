"""Bring rank 0's work to an end, whatever ends it: save, and let the other ranks go."""

from ptmpi.errors import StorageError
from ptmpi.parallel.failure import Failure
from ptmpi.parallel.signals import Stopped
from ptmpi.parallel.team import Channel
from ptmpi.session.leader import Leader
from ptmpi.session.progress import name_ranks
from ptmpi.storage.snapshot import Snapshot

# Some launchers kill the ranks within a second of SIGTERM, so the save cannot wait for long.
_SECONDS_BEFORE_SAVING = 0.2
_SECONDS_AFTER_FAILURE = 6.0
_SECONDS_FOR_LAST_CURVES = 2.0


def lead(leader: Leader) -> Snapshot:
    try:
        _work_and_save(leader)
    except BaseException as error:
        _dismiss(leader, Failure.of(error), _SECONDS_AFTER_FAILURE)
        raise
    _dismiss(leader, Failure(Stopped, "stopped", ""), leader.crew.team.patience)
    return leader.keeper.snapshot


def _work_and_save(leader: Leader) -> None:
    try:
        with leader.crew.delegates.blaming():
            leader.work()
        if leader.crew.pace.seconds_per_row > 0.1:
            leader.save("running")  # the predictions will take a while
        leader.save(None, _SECONDS_FOR_LAST_CURVES)
    except Stopped as reason:
        _call_off(leader)
        leader.save("stopped")
        kept = "" if leader.keeper.folder is None else f"; saved in {leader.keeper.folder.path}"
        leader.progress.note(f"stopped by {reason}{kept}")
    except BaseException as error:
        _call_off(leader)
        if not isinstance(error, StorageError):
            _save_after_failure(leader)
        raise
    finally:
        leader.progress.close()


def _call_off(leader: Leader) -> None:
    leader.crew.delegates.halt()
    leader.crew.delegates.settle(_SECONDS_BEFORE_SAVING)


def _save_after_failure(leader: Leader) -> None:
    try:
        leader.save("failed")
    except Exception as error:  # the first failure is the one to raise
        leader.progress.say(f"the work since the last save is lost: {error}")


def _dismiss(leader: Leader, reason: Failure, seconds: float) -> None:
    delegates, team = leader.crew.delegates, leader.crew.team
    delegates.settle(seconds)
    if late := delegates.late():
        leader.progress.say(f"no answer from {name_ranks(late)}: ending every rank by force")
        reason.explain()
        team.abort(reason.status)
    for rank in range(1, team.size):
        team.send(rank, Channel.ORDER, None)
