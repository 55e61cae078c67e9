"""Keep BLAS and OpenMP to one thread.

Their rounding depends on the number of threads, and every rank would otherwise start one thread
for each core. Only the model gets more, and only if the user asked with a thread variable.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")

ModelThreads = Callable[[], AbstractContextManager[object]]


def start_no_threads() -> None:
    """Call before NumPy is imported, so that idle thread pools are not even made."""
    if not _asked_for_threads():
        os.environ.update(dict.fromkeys(_VARIABLES, "1"))


@contextmanager
def one_thread() -> Iterator[ModelThreads]:
    """Limit the libraries loaded so far. Yields a context to enter around the model's calls."""
    from threadpoolctl import ThreadpoolController

    controller = ThreadpoolController()
    wanted = {library["prefix"]: library["num_threads"] for library in controller.info()}
    with controller.limit(limits=1):
        yield (lambda: controller.limit(limits=wanted)) if _asked_for_threads() else nullcontext


def _asked_for_threads() -> bool:
    return any(os.environ.get(name, "") not in ("", "1") for name in _VARIABLES)
