"""Unblock each `multiprocessing.Pool` whose workers a launcher's signal has killed."""

import gc
import sys
from contextlib import suppress

_SECONDS_TO_ANSWER = 1.0


def unblock_pools() -> None:
    """A worker may die holding the lock of one of its pool's queues, which `terminate` waits for.

    The process could never exit. Python has no public way to release those locks.
    """
    if (module := sys.modules.get("multiprocessing.pool")) is None:
        return
    for pool in [each for each in gc.get_objects() if issubclass(type(each), module.Pool)]:
        with suppress(ValueError, AttributeError):  # closed, or a pool of threads
            probe = pool.apply_async(int)
            for lock in (pool._outqueue._wlock, pool._inqueue._rlock):
                probe.wait(_SECONDS_TO_ANSWER)
                if not probe.ready():
                    with suppress(ValueError):  # it was not locked
                        lock.release()
