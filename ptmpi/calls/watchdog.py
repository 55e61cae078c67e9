"""A small process beside each rank, which names the point at which the rank hangs or dies.

No thread could do that: compiled code may hold the interpreter's lock, and a crash ends every
thread. This file runs as a script, and imports only the standard library.
"""

import json
import math
import mmap
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

LATE_SECONDS = 10.0  # before a call or a rank counts as late
LATE_FACTOR = 3  # it must also take this many times as long as any call that did return
STARTED, ROWS, LONGEST, STOP_AT, ARGUMENTS = range(5)
HANG_ADVICE = (
    "If it hangs there, mend it, or count such calls as zero likelihood with call_timeout "
    "(--call-timeout)"
)
_POLL_SECONDS = 0.25
_SECONDS_FOR_THE_RANK = 4.0  # to interrupt a call by itself, which lets it save


class CurrentCall:
    """The call of the model that is under way, in shared memory."""

    def __init__(self, descriptor: int, names: list[str]) -> None:
        self.names = names  # of the arguments; empty for a fixed one
        self.fields = memoryview(mmap.mmap(descriptor, 0)).cast("d")

    @property
    def seconds(self) -> float:
        """How long it has lasted. Zero between calls."""
        started = self.fields[STARTED]
        return started and time.monotonic() - started

    @property
    def late_after(self) -> float:
        return max(LATE_SECONDS, LATE_FACTOR * self.fields[LONGEST])

    def place(self) -> str:
        pairs = zip(self.names, self.fields[ARGUMENTS:], strict=True)
        point = ", ".join(f"{name}={value!r}" for name, value in pairs if name)
        rows = int(self.fields[ROWS])
        return f"on a batch of {rows} points starting at {point}" if rows > 1 else f"at {point}"


class _Watchdog:
    def __init__(self, call: CurrentCall, rank: int, note: str, parent: int) -> None:
        self._call, self._rank, self._note, self._parent = call, rank, note, parent
        self._named, self._named_after = 0.0, 0.0  # the last call named, and its age then

    def watch(self, crashes: socket.socket, signals: int) -> None:
        signalled_at = math.inf
        while True:
            ready = select.select([crashes.fileno(), signals], [], [], _POLL_SECONDS)[0]
            if crashes.fileno() in ready or os.getppid() != self._parent:
                return self._report_death(crashes)
            stops = {signal.SIGUSR1, signal.SIGTERM, signal.SIGINT}
            if ready and stops & set(os.read(signals, 256)):
                signalled_at = min(signalled_at, time.monotonic())
            stop_at = min(signalled_at, self._call.fields[STOP_AT])
            self._look(time.monotonic() - stop_at)

    def _look(self, seconds_since_stop: float) -> None:
        call = self._call
        started, place = call.fields[STARTED], call.place()
        seconds = time.monotonic() - started
        if not started or started != call.fields[STARTED]:  # the rank goes on while we read
            return
        hang = f"has been inside the model for {seconds:.0f} s without returning, {place}"
        # Rank 0 ends the others after it has saved, so they wait for it.
        limit = call.late_after * (LATE_FACTOR if self._rank else 1) + _SECONDS_FOR_THE_RANK
        if min(seconds, seconds_since_stop) > limit:
            self._say(f"was ended by force, since it {hang}. {HANG_ADVICE}", keep=True)
            for number in (signal.SIGHUP, signal.SIGKILL):  # the first gives status 1
                if os.getppid() == self._parent:
                    os.kill(self._parent, number)
                    time.sleep(1)
            sys.exit()
        if seconds > (
            LATE_FACTOR * self._named_after if started == self._named else call.late_after
        ):
            self._named, self._named_after = started, seconds
            self._say(f"{hang}. {HANG_ADVICE}", keep=False)

    def _report_death(self, crashes: socket.socket) -> None:
        """A crashing rank waits until its traceback is read, so its launcher cannot end us yet."""
        crashes.settimeout(1)
        with suppress(OSError):
            time.sleep(0.1 * bool(crashes.recv(1, socket.MSG_PEEK)))  # for its whole first line
            head = crashes.recv(256, socket.MSG_PEEK)
            cause = head.decode().partition("\n")[0].rpartition(": ")[2]
            if self._call.seconds and cause:
                self._say(f"crashed ({cause}) inside the model {self._call.place()}", keep=True)
            elif self._call.seconds:
                self._say(f"ended while inside the model {self._call.place()}", keep=False)
            while text := crashes.recv(4096):
                os.write(2, text)

    def _say(self, event: str, keep: bool) -> None:
        text = f"rank {self._rank} on {socket.gethostname()} {event}"
        if keep and self._note:
            with suppress(OSError):
                os.makedirs(os.path.dirname(self._note), exist_ok=True)
                with open(self._note, "w", encoding="utf-8") as file:
                    file.write(text)
        os.write(2, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n".encode())


if __name__ == "__main__":
    (shared, crashes, signals), rank, note, parent, *names = map(json.loads, sys.argv[1:])
    watchdog = _Watchdog(CurrentCall(shared, names), rank, note, parent)
    watchdog.watch(socket.socket(fileno=crashes), signals)
