"""Rank 0's first task: start a job, or find the same job in the folder and take it up."""

import json
import platform
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from ptmpi import __version__
from ptmpi.engine import Run, Sampler
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.model.checking import check_model
from ptmpi.record import Job, Outcome
from ptmpi.session.caller import Caller
from ptmpi.session.journal import PackedJournal
from ptmpi.session.limits import require_memory
from ptmpi.session.progress import Progress
from ptmpi.session.request import Request
from ptmpi.storage.snapshot import Snapshot, state_numbers

if TYPE_CHECKING:
    from ptmpi.storage.folder import Folder


@dataclass(frozen=True)
class Opening:
    began_at: float
    folder: "Folder | None"
    snapshot: Snapshot
    run: Run | None = None
    journal: PackedJournal | None = None


def open_job(caller: Caller, request: Request, progress: Progress, cleanup: ExitStack) -> Opening:
    began_at, model, path = time.monotonic(), caller.model, request.options.folder
    require_memory(Sampler(model, request.settings).memory_needed())
    if path is None or not state_numbers(path):
        with caller.inside_model():
            report = check_model(model, nan_is_zero=caller.nan_is_zero, draws=6)
        caller.seconds_per_row = report.seconds_per_call or caller.seconds_per_row
    if path is None:
        return Opening(began_at, None, first_snapshot(model, request))

    from ptmpi.storage.folder import Folder
    from ptmpi.storage.reading import read_newest

    folder = Folder(path)
    cleanup.callback(folder.close)
    if not folder.holds_run:
        snapshot = first_snapshot(model, request)
        folder.add_state({"snapshot": snapshot, "run": None, "journal": None})
        return Opening(began_at, folder, snapshot)

    saved = read_newest(path, {"run": Run | None, "journal": PackedJournal | None}, progress.say)
    stored: Snapshot = saved["snapshot"]
    if request.seed_is_drawn:
        request = replace(request, settings=replace(request.settings, seed=stored.job.seed))
    asked = first_snapshot(model, request)
    if difference := _difference(stored.identity, asked.identity):
        raise InputError(f"{path} holds a different job ({difference}): give a new output folder")
    progress.note(f"resuming {path} after {stored.outcome.evaluations:,} evaluations")
    return Opening(began_at, folder, replace(stored, job=asked.job), saved["run"], saved["journal"])


def first_snapshot(model: Model, request: Request) -> Snapshot:
    settings = request.settings
    job = Job(
        parameters=model.parameters,
        derived=model.derived_parameters,
        fixed=dict(model.fixed),
        seed=settings.seed,
        settings=settings.describe() | request.options.describe(),
        versions={
            "ptmpi": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "scipy": scipy.__version__,
        },
        command=request.command,
        directory=request.directory,
        evidence_note=model.evidence_note,
    )
    identity = {
        "parameters": [parameter.name for parameter in job.parameters],
        **{f"the prior of {parameter.name}": parameter.prior for parameter in job.parameters},
        "derived parameters": [parameter.name for parameter in job.derived],
        "fixed parameters": job.fixed,
        **settings.identity(),
    }
    outcome, no_files = Outcome("running", "anneal", 0), np.zeros((0, 3), np.int64)
    return Snapshot(job, outcome, no_files, identity=json.loads(json.dumps(identity)))


def _difference(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
    changed = (name for name in {**stored, **asked} if stored.get(name) != asked.get(name))
    name = next(changed, None)
    return "" if name is None else f"{name} was {stored.get(name)}, and is now {asked.get(name)}"
