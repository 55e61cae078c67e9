"""Look after the `multiprocessing` pools that a model starts."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_SECONDS_TO_ANSWER = 1.0


@contextmanager
def forking_by_default() -> Iterator[None]:
    """On Linux, unless the model chooses a start method.

    A fork server's workers cannot import a model file, nor serve a forked rank, and their deaths
    do not show. `set_start_method` would make the model's own call of it fail, and Python has no
    public way to change only the default.
    """
    contexts = vars(multiprocessing.context)["_default_context"]
    default = contexts._default_context
    if sys.platform == "linux":
        contexts._default_context = multiprocessing.get_context("fork")
    try:
        yield
    finally:
        contexts._default_context = default


def unblock_pools() -> None:
    """Those whose workers a launcher's signal has killed.

    A worker may die holding the lock of one of its pool's queues, which `terminate` waits for.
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
