"""A rank's side of its watchdog: start it, and route crashes and signals to it."""

import ctypes
import faulthandler
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ptmpi.calls import watchdog
from ptmpi.calls.watchdog import ARGUMENTS, STOP_AT, CurrentCall
from ptmpi.process.signals import holding_signals

# These runtimes handle SIGSEGV in their ordinary work, which faulthandler would make fatal.
_HANDLE_THEIR_OWN_FAULTS = {"jpype", "jnius", "julia", "juliacall", "wasmtime"}
_libc = ctypes.CDLL(None)
_libc.signal.argtypes, _libc.signal.restype = [ctypes.c_int, ctypes.c_void_p], ctypes.c_void_p


@contextmanager
def watched(names: list[str], rank: int, note: Path | None) -> Iterator[CurrentCall]:
    """Yields the record that the watchdog reads. It leaves the cause of a crash in `note`."""
    with ExitStack() as stack:
        shared = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        shared.write(bytes(8 * (ARGUMENTS + len(names))))
        call = CurrentCall(shared.fileno(), names)
        call.fields[STOP_AT] = math.inf
        if threading.current_thread() is threading.main_thread():  # which owns the signals
            crashes, crashes_out = map(stack.enter_context, socket.socketpair())
            signals, signals_out = map(stack.enter_context, socket.socketpair())
            descriptors = [each.fileno() for each in (shared, crashes_out, signals_out)]
            words = [descriptors, rank, str(note or ""), os.getpid(), *names]
            process = stack.enter_context(_start(list(map(json.dumps, words)), descriptors))
            stack.callback(process.kill)
            crashes_out.close()
            signals.setblocking(False)
            before = signal.set_wakeup_fd(signals.fileno(), warn_on_full_buffer=False)
            stack.callback(signal.set_wakeup_fd, before)
            stack.enter_context(_reporting_crashes(crashes))
            stack.enter_context(_reporting_exit(crashes, process, call))
            stack.enter_context(_ending_on_sighup())
        yield call


def _start(words: list[str], descriptors: list[int]) -> subprocess.Popen[bytes]:
    # It inherits the mask, and so outlives a launcher's signal to the rank's process group.
    with holding_signals():
        command = [sys.executable, "-I", "-S", watchdog.__file__, *words]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)


@contextmanager
def _reporting_crashes(crashes: socket.socket) -> Iterator[None]:
    if _HANDLE_THEIR_OWN_FAULTS & sys.modules.keys():
        yield
        return
    # With the smallest buffer, the traceback blocks until the watchdog has named the point.
    crashes.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    was_enabled = faulthandler.is_enabled()
    faulthandler.enable(crashes, all_threads=False)
    _reporting.append(crashes)
    try:
        yield
    finally:
        _reporting.pop()
        if was_enabled:
            faulthandler.enable(2)
        else:
            faulthandler.disable()


@contextmanager
def _reporting_exit(
    crashes: socket.socket, process: subprocess.Popen[bytes], call: CurrentCall
) -> Iterator[None]:
    """C's exit() and Fortran's STOP would end the rank in silence, often with status 0."""
    if not hasattr(_libc, "gnu_get_libc_version"):  # in musl, a function cannot be removed
        yield
        return
    rank = os.getpid()

    def report(argument: int) -> None:
        if call.seconds and os.getpid() == rank:
            _libc.fflush(None)
            crashes.sendall(b"Fatal error: compiled code called exit\n")
            crashes.shutdown(socket.SHUT_WR)
            process.wait()
            os._exit(1)

    at_exit = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(report)
    # Unlike atexit, this pair of the C++ ABI can remove a function again, by running it.
    _libc.__cxa_atexit(at_exit, None, at_exit)
    try:
        yield
    finally:
        _libc.__cxa_finalize(at_exit)


@contextmanager
def _ending_on_sighup() -> Iterator[None]:
    """Let the watchdog end a rank that runs no Python: as a handler, _exit gives status 1."""
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_DFL:
        yield
        return
    before = _libc.signal(signal.SIGHUP, _libc._exit)
    try:
        yield
    finally:
        _libc.signal(signal.SIGHUP, before)


def _after_fork_in_child() -> None:
    """The crash of a process that the model forks is not the rank's."""
    if _reporting:
        faulthandler.disable()
        _reporting[-1].close()


_reporting: list[socket.socket] = []
os.register_at_fork(after_in_child=_after_fork_in_child)
