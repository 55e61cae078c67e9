"""The folder of a running job: claim it, add saves to it, and prune the old ones."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ptmpi.arrays import Ints
from ptmpi.errors import InputError
from ptmpi.process.signals import Poll
from ptmpi.record import Draws
from ptmpi.store import checksummed
from ptmpi.store.checksummed import Delegated
from ptmpi.store.lock import Lock
from ptmpi.store.snapshot import draws_path, state_numbers, state_path

_RECENT_STATES = 2


class Folder:
    def __init__(
        self,
        path: Path,
        say: Callable[[str], None] = lambda text: None,
        check: Poll = lambda: None,
    ) -> None:
        """Create or reopen a run's folder, and lock it. A folder of other things is refused."""
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            _refuse_foreign(path)
            self._lock = Lock(path, say, check)
        except FileExistsError:
            raise InputError(f"the output {path} is a file, not a folder") from None
        except OSError as error:
            raise InputError(f"cannot use {path} as the output: {error.strerror}") from error
        self._states = state_numbers(path)
        for kind in ("state", "draws"):
            for leftover in path.glob(f"{kind}-*.h5{checksummed.TEMPORARY}"):
                leftover.unlink()

    @property
    def holds_run(self) -> bool:
        return bool(self._states)

    def add_draws(self, rounds: Sequence[Draws], delegated: Delegated | None = None) -> Ints:
        """Write the draws of the coming save. Returns their row of `Snapshot.draw_files`."""
        self._lock.confirm()
        number = self._next_number()
        sections = {str(draws.round): draws for draws in rounds}
        checksum = checksummed.write(draws_path(self.path, number), sections, delegated)
        return np.array([number, checksum, rounds[-1].round])

    def add_state(self, sections: Mapping[str, object], delegated: Delegated | None = None) -> None:
        """Complete a save. Until this file is in place, the previous save is the newest."""
        self._lock.confirm()
        number = self._next_number()
        checksummed.write(state_path(self.path, number), sections, delegated)
        self._states.insert(0, number)
        # States numbered by a power of two stay, to fall back on if the recent ones are damaged.
        for old in self._states[_RECENT_STATES:]:
            if old.bit_count() > 1:
                state_path(self.path, old).unlink(missing_ok=True)
                self._states.remove(old)

    def close(self) -> None:
        self._lock.release()

    def _next_number(self) -> int:
        # Numbers go on past damaged saves, so no file that a reader may hold is replaced.
        return self._states[0] + 1 if self._states else 0


def _refuse_foreign(path: Path) -> None:
    if state_numbers(path):
        return
    first_save = state_path(path, 0).name
    for entry in path.iterdir():
        if not entry.name.startswith((".", first_save)):
            raise InputError(
                f"{path} holds {entry.name!r} and no ptmpi run: give an empty or new output folder"
            )
