"""A job that a script started: every rank gets its record, even if it was stopped."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ptmpi.model import Model
from ptmpi.mpi.collective import collectively, from_rank_zero
from ptmpi.mpi.communicator import Communicator
from ptmpi.mpi.launch import connect
from ptmpi.process.signals import Stopped
from ptmpi.record import Record
from ptmpi.run.job import run_job
from ptmpi.run.request import Request
from ptmpi.run.resuming import first_snapshot
from ptmpi.store.draws import to_record
from ptmpi.store.snapshot import Snapshot

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_in_script(
    build_model: Callable[[], Model], read: Callable[[], Request], ranks: Intracomm | None
) -> tuple[Record, Path | None]:
    """The model and request are made in here, so that one rank's error reaches every rank."""
    with connect(ranks) as comm:
        request, model = collectively(comm, lambda: (read(), build_model()))
        try:
            snapshot = run_job(comm, request, lambda: model, in_script=True)
        except Stopped as reason:
            if comm.rank == 0:
                print(f"ptmpi: {reason}", file=sys.stderr)
            snapshot = first_snapshot(model, request)
            snapshot = replace(snapshot, outcome=replace(snapshot.outcome, status="stopped"))
        snapshot, folder = comm.broadcast((snapshot, request.options.folder))
        assert snapshot is not None
        return _readable_everywhere(comm, snapshot, folder), request.options.folder


def _readable_everywhere(comm: Communicator, snapshot: Snapshot, folder: Path | None) -> Record:
    """Ranks that do not see rank 0's files, as on a host with its own disk, get the draws sent."""
    record = to_record(snapshot, folder)
    if folder is None or comm.size == 1:
        return record
    files = {}
    with suppress(OSError):
        files = {path.name: path.stat().st_size for path in folder.glob("*.h5")}
    lacks_files = comm.broadcast(files) != files
    if comm.broadcast(any(comm.gather(lacks_files))):
        draws = from_rank_zero(comm, lambda: tuple(record.read_draws()))
        if lacks_files:
            return replace(record, read_draws=partial(iter, draws))
    return record
