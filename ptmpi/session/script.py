"""A job that a script started: every rank gets its record, and the script hears of its signals."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ptmpi.model import Model
from ptmpi.parallel.failure import on_rank_zero
from ptmpi.parallel.signals import Stopped, catching_signals
from ptmpi.parallel.team import Team
from ptmpi.record import Record
from ptmpi.session.conduct import conduct
from ptmpi.session.opening import first_snapshot
from ptmpi.session.request import Request
from ptmpi.session.stops import history, pass_on, refuse_requeue
from ptmpi.storage.snapshot import Snapshot


def run_for_script(team: Team, model: Model, request: Request) -> Record:
    with catching_signals() as alarm:
        if history.signal:
            alarm.ring(f"an earlier {history.signal}")
        try:
            snapshot = conduct(team, model, request)
        except Stopped as reason:
            snapshot = on_rank_zero(team, partial(_unstarted, model, request, str(reason)))
        pass_on(team, alarm, to_script=True)
    snapshot, folder = team.share((snapshot, request.options.folder))
    assert snapshot is not None
    return _readable_everywhere(team, snapshot, folder)


def _unstarted(model: Model, request: Request, reason: str) -> Snapshot:
    refuse_requeue(reason)
    print(f"ptmpi: stopped by {reason} before the job began", file=sys.stderr)
    snapshot = first_snapshot(model, request)
    return replace(snapshot, outcome=replace(snapshot.outcome, status="stopped"))


def _readable_everywhere(team: Team, snapshot: Snapshot, folder: Path | None) -> Record:
    """Ranks that do not see rank 0's files, as on a host with its own disk, get the draws sent."""
    record = snapshot.record(folder)
    if folder is None or team.size == 1:
        return record
    files = {}
    with suppress(OSError):
        files = {path.name: path.stat().st_size for path in folder.glob("*.h5")}
    is_blind = team.share(files) != files
    if team.share(any(team.gather(is_blind))):
        draws = team.share(on_rank_zero(team, lambda: tuple(record.read_draws())))
        if is_blind and draws is not None:
            return replace(record, read_draws=partial(iter, draws))
    return record
