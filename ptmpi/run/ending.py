"""Bring rank 0's work to an end, whatever ends it: save, and call off the work under way.

The save comes before any message. Some launchers kill the ranks within a second of SIGTERM, and
a message over a dead link may crash the MPI library.
"""

import traceback

from ptmpi.errors import ModelError, StorageError
from ptmpi.mpi.communicator import name_ranks
from ptmpi.process.failure import Failure
from ptmpi.process.memory import MEMORY_ADVICE
from ptmpi.process.requeue import Hang, history, refuse_requeue
from ptmpi.process.signals import Reason, Stopped
from ptmpi.run.driver import Driver
from ptmpi.store.snapshot import Snapshot

_SECONDS_AFTER_FAILURE = 6.0
_SECONDS_FOR_LAST_CURVES = 2.0


def run_and_save(driver: Driver) -> Snapshot:
    try:
        with driver.executor.first_cause():
            driver.run()
            if driver.executor.cost.seconds_per_row > 0.1:
                driver.save("running")  # the predictions will take a while
            driver.save(None, _SECONDS_FOR_LAST_CURVES)
    except Stopped as stop:
        _stop(driver, stop.reason)
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # frees their arrays for the save
        shortage = MemoryError(f"out of memory ({error}): {MEMORY_ADVICE}")
        _fail(driver, shortage)
        raise shortage from None
    except BaseException as error:
        _fail(driver, error)
        raise
    finally:
        driver.progress.close()
        history.has_gained |= driver.has_gained
    return driver.checkpointer.snapshot


def _stop(driver: Driver, reason: Reason) -> None:
    driver.save("stopped")
    folder = driver.checkpointer.folder
    where = f"; saved in {folder.path}" if folder else ""
    driver.progress.note(f"stopped by {reason.value}{where}")
    late = driver.executor.cancel()
    hang = driver.executor.counts().hang
    if late and not hang:
        message = f"{name_ranks(late)} did not answer. The log names any call that was stuck"
        hang = Hang(message, ranks=tuple(sorted(late)))
    driver.hang, driver.failure = hang, hang.message if hang else ""
    if hang or driver.has_unsaved_work:  # answers have come in meanwhile
        driver.save("stopped")
    try:
        if not driver.has_gained or (hang and hang == driver.earlier_hang):
            refuse_requeue(reason, hang)
    except ModelError as error:
        _save_after_failure(driver, error)
        raise
    if hang:
        driver.progress.say(hang.message)


def _fail(driver: Driver, error: BaseException) -> None:
    if not isinstance(error, StorageError):
        _save_after_failure(driver, error)
    driver.executor.cancel(_SECONDS_AFTER_FAILURE)


def _save_after_failure(driver: Driver, error: BaseException) -> None:
    driver.failure = Failure.of(error).message
    try:
        driver.save("failed")
    except Exception as second:  # the first failure is the one to raise
        driver.progress.say(f"the work since the last save is lost: {second}")
