"""Unblock each `multiprocessing.Pool` whose workers a launcher's signal has killed."""

import gc
import os
import sys
from contextlib import suppress
from typing import Any

_SECONDS_TO_ANSWER = 1.0


def unblock_pools() -> None:
    """A worker may die holding the lock of one of its pool's queues, which `terminate` waits for.

    The process could never exit. Python has no public way to release those locks.
    """
    if (module := sys.modules.get("multiprocessing.pool")) is None:
        return
    for pool in [each for each in gc.get_objects() if issubclass(type(each), module.Pool)]:
        with suppress(ValueError, AttributeError):  # closed, or a pool of threads
            if not pool._task_handler.is_alive():  # it belongs to the rank that forked this one
                continue
            probe = pool.apply_async(int)
            probe.wait(_SECONDS_TO_ANSWER)
            if not probe.ready():
                with suppress(ValueError):  # it was not locked
                    pool._outqueue._wlock.release()
            probe.wait(_SECONDS_TO_ANSWER)
            if not probe.ready():
                _unblock_tasks(pool)


def _unblock_tasks(pool: Any) -> None:
    """A dead worker may have read half of a task, so nothing left in the pipe can be trusted."""
    queue = pool._inqueue
    if not queue._rlock.acquire(block=False):
        while queue._reader.poll(0.1):
            os.read(queue._reader.fileno(), 1 << 16)
        pool._cache.clear()  # or `join` would wait for those tasks
    queue._rlock.release()
