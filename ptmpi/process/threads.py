"""Keep BLAS and OpenMP to one thread.

Their rounding depends on the number of threads, and every rank would otherwise start one thread
for each core. Only the model gets more, and only if the user asked with a thread variable.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # Apple's Accelerate, which threadpoolctl cannot reach
)


def start_no_threads() -> None:
    """For libraries that are yet to load and for subprocesses, so that no idle pools are made."""
    if not _asked_for_threads():
        os.environ.update(dict.fromkeys(_VARIABLES, "1"))


class ThreadLimit:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._is_asked = stack, _asked_for_threads()
        self._wanted: dict[str, int] = {}
        self.cover_new_libraries()

    def cover_new_libraries(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._controller = ThreadpoolController()
        for library in self._controller.info():
            self._wanted.setdefault(library["prefix"], library["num_threads"])
        self._stack.enter_context(self._controller.limit(limits=1))

    def for_model(self) -> AbstractContextManager[object]:
        return self._controller.limit(limits=self._wanted) if self._is_asked else nullcontext()


@contextmanager
def one_thread() -> Iterator[ThreadLimit]:
    before = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    with ExitStack() as stack:
        stack.callback(os.environ.update, before)
        for name in _VARIABLES:
            stack.callback(os.environ.pop, name, None)
        start_no_threads()
        yield ThreadLimit(stack)


def _asked_for_threads() -> bool:
    return any(os.environ.get(name, "") not in ("", "1") for name in _VARIABLES)
