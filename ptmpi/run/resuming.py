"""Rank 0's first task: start a job, or find the same job in the folder and take it up."""

import json
import os
import platform
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from ptmpi import __version__
from ptmpi.analysis.posterior import Posterior
from ptmpi.calls.evaluator import Evaluator
from ptmpi.errors import InputError
from ptmpi.identity import declared, remapping
from ptmpi.identity.remapping import StoredRun
from ptmpi.identity.source import cache_key
from ptmpi.identity.starting import starting_points
from ptmpi.model import Model
from ptmpi.model.checking import check_model
from ptmpi.phases.state import SamplerState
from ptmpi.problem import Problem
from ptmpi.process.memory import require_memory
from ptmpi.process.requeue import Hang
from ptmpi.record import Job, Outcome, Restart
from ptmpi.run.evaluation_log import PackedLog
from ptmpi.run.progress import Progress
from ptmpi.run.request import Request
from ptmpi.settings import Settings
from ptmpi.store.snapshot import Save, Snapshot, state_numbers

if TYPE_CHECKING:
    from ptmpi.store.folder import Folder


@dataclass(frozen=True)
class OpenedJob:
    folder: Folder | None
    settings: Settings
    key: str  # of the cache
    snapshot: Snapshot  # of the run that goes on
    stored: StoredRun | None = None
    restart: Restart | None = None
    state: SamplerState | None = None
    log: PackedLog | None = None
    hang: Hang | None = None  # with which the last invocation stopped
    earlier: Snapshot | None = None  # a result that is shown until the run has replaced it


def open_job(
    evaluator: Evaluator, request: Request, progress: Progress, cleanup: ExitStack
) -> OpenedJob:
    model, path = evaluator.model, request.options.folder
    require_memory(Problem(model, request.settings).memory_needed())
    start = None
    if path is None or not state_numbers(path):
        with evaluator.inside_model():
            report = check_model(model, nan_is_zero=evaluator.nan_is_zero, draws=6)
        evaluator.seconds_per_row = report.seconds_per_call or evaluator.seconds_per_row
        start = _start(evaluator, request, progress)
    if path is None:
        return OpenedJob(None, request.settings, "", first_snapshot(model, request), restart=start)

    from ptmpi.store.folder import Folder
    from ptmpi.store.reading import read_save

    folder = Folder(path, progress.say, evaluator.stop_flag.check)
    cleanup.callback(folder.close)
    settings, key = request.settings, cache_key(model, request.settings)
    if not folder.holds_run:
        snapshot = first_snapshot(model, request)
        folder.add_state(Save(snapshot, restart=start).sections(key))
        return OpenedJob(folder, settings, key, snapshot, restart=start)

    cache = {"run": SamplerState | None, "journal": PackedLog | None, "hang": Hang | None}
    stored = read_save(path, key, cache, progress.say)
    if request.seed_is_drawn:
        settings = replace(settings, seed=stored.snapshot.job.seed)
    asked = first_snapshot(model, replace(request, settings=settings))
    with evaluator.inside_model():
        difference = declared.difference(stored.snapshot, asked)
        if has_moved := not difference and remapping.map_has_moved(model, stored):
            difference = remapping.changed_prior(model, stored.snapshot.job, asked.job)
        if difference:
            raise InputError(
                f"{path} holds a different job ({difference}): give a new output folder"
            )
        progress.note(f"resuming {path} after {stored.snapshot.outcome.evaluations:,} evaluations")
        run = remapping.remapped(model, stored, path, has_moved)
    return _continued(OpenedJob(folder, settings, key, asked, run, run.restart), run)


def _start(evaluator: Evaluator, request: Request, progress: Progress) -> Restart | None:
    """What `start_from` gives. It goes in the first save, so the job never needs that run again."""
    if (earlier := request.start_from) is None:
        return None
    if not isinstance(earlier, Posterior):
        from ptmpi.store.reading import read_record

        earlier = Posterior(read_record(earlier, progress.say))
    with evaluator.inside_model():
        start = starting_points(evaluator.model, earlier, request.settings.seed)
    if start is None:
        progress.say("the run to start from has no draws within these priors: starting afresh")
    return start


def first_snapshot(model: Model, request: Request) -> Snapshot:
    settings, folder = request.settings, request.options.folder
    job = Job(
        parameters=model.parameters,
        derived=model.derived_parameters,
        fixed=dict(model.fixed),
        seed=settings.seed,
        settings=json.loads(json.dumps(settings.describe() | request.options.describe())),
        versions={
            "ptmpi": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "scipy": scipy.__version__,
        },
        command=request.command,
        directory=request.directory,
        evidence_note=model.evidence_note,
        folder=os.path.normpath(folder) if folder and request.command else "",
        guess=tuple(map(tuple, model.to_points(model.guess).tolist())),
    )
    defaults = Settings(seed=0).identity() | {"seed": None}
    given = [name for name, value in settings.identity().items() if value != defaults.get(name)]
    identity = {name: job.settings[name] for name in given}
    return Snapshot(job, Outcome("running", "anneal", 0), identity=identity)


def _continued(opened: OpenedJob, stored: StoredRun) -> OpenedJob:
    """From the cache if it holds for this code and this latent map, or else from the restart."""
    asked, settings, save, restart = opened.snapshot, opened.settings, stored.save, stored.restart
    latest = save.successor or save.snapshot
    if save.cache and not stored.map_has_moved:
        if settings.ess and latest.lost_round >= latest.outcome.first_kept_round:
            settings = replace(settings, ess=settings.ess + latest.lost_ess)
        snapshot = replace(latest, job=asked.job, identity=latest.identity | asked.identity)
        earlier = save.snapshot if save.successor else None
        state, log, hang = save.cache["run"], save.cache["journal"], save.cache["hang"]
        opened = replace(opened, settings=settings, state=state, log=log, hang=hang)
        return replace(opened, snapshot=snapshot, earlier=earlier)
    if restart is None:
        return opened
    old = latest.outcome
    carried = ("evaluations", "nan_count", "timeout_count", "effort", "events")
    outcome = replace(asked.outcome, **{name: getattr(old, name) for name in carried})
    restart = replace(restart, evaluations=old.evaluations, nans=old.nan_count)
    snapshot = replace(asked, outcome=outcome)
    return replace(opened, snapshot=snapshot, restart=restart, earlier=save.snapshot)
