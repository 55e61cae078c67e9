"""Rank 0's first task: start a job, or find the same job in the folder and take it up."""

import json
import os
import platform
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from ptmpi import __version__
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.model.checking import check_model
from ptmpi.parallel.team import Check
from ptmpi.phases.state import SamplerState
from ptmpi.problem import Problem
from ptmpi.record import Job, ModelFingerprint, Outcome, Restart
from ptmpi.session.caller import Caller
from ptmpi.session.identity import declared, remapping
from ptmpi.session.identity.source import cache_key
from ptmpi.session.journal import PackedJournal
from ptmpi.session.limits import require_memory
from ptmpi.session.progress import Progress
from ptmpi.session.request import Request
from ptmpi.settings import Settings
from ptmpi.storage.snapshot import Save, Snapshot, state_numbers

if TYPE_CHECKING:
    from ptmpi.storage.folder import Folder


@dataclass(frozen=True)
class Opening:
    began_at: float
    folder: "Folder | None"
    settings: Settings
    key: str  # of the cache
    snapshot: Snapshot  # of the run that goes on
    stored: Save | None = None  # as it was found
    map_has_moved: bool = False
    fingerprint: ModelFingerprint | None = None  # this and `restart` are in the model's latent map
    restart: Restart | None = None
    run: SamplerState | None = None
    journal: PackedJournal | None = None
    earlier: Snapshot | None = None  # a result that is shown until the run has replaced it


def open_job(
    caller: Caller, request: Request, progress: Progress, cleanup: ExitStack, check: Check
) -> Opening:
    began_at, model, path = time.monotonic(), caller.model, request.options.folder
    require_memory(Problem(model, request.settings).memory_needed())
    if path is None or not state_numbers(path):
        with caller.inside_model():
            report = check_model(model, nan_is_zero=caller.nan_is_zero, draws=6)
        caller.seconds_per_row = report.seconds_per_call or caller.seconds_per_row
    if path is None:
        return Opening(began_at, None, request.settings, "", first_snapshot(model, request))

    from ptmpi.storage.folder import Folder
    from ptmpi.storage.reading import read_save

    folder = Folder(path, progress.say, check)
    cleanup.callback(folder.close)
    settings, key = request.settings, cache_key(model, request.settings)
    if not folder.holds_run:
        snapshot = first_snapshot(model, request)
        folder.add_state(Save(snapshot).sections(key))
        return Opening(began_at, folder, settings, key, snapshot)

    stored = read_save(
        path, key, {"run": SamplerState | None, "journal": PackedJournal | None}, progress.say
    )
    if request.seed_is_drawn:
        settings = replace(settings, seed=stored.snapshot.job.seed)
    asked = first_snapshot(model, replace(request, settings=settings))
    with caller.inside_model():
        difference = declared.difference(stored.snapshot, asked)
        if has_moved := not difference and remapping.map_has_moved(model, stored):
            difference = remapping.changed_prior(model, stored.snapshot.job, asked.job)
        if difference:
            raise InputError(
                f"{path} holds a different job ({difference}): give a new output folder"
            )
        progress.note(f"resuming {path} after {stored.snapshot.outcome.evaluations:,} evaluations")
        opening = Opening(began_at, folder, settings, key, asked, stored, has_moved)
        return _continued(model, opening, stored)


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


def _continued(model: Model, opening: Opening, stored: Save) -> Opening:
    """From the cache if it holds for this code and this latent map, or else from the restart."""
    asked, fingerprint, restart = opening.snapshot, stored.fingerprint, stored.restart
    fingerprint = fingerprint and remapping.remapped_fingerprint(model, fingerprint)
    if restart and opening.map_has_moved:
        restart = remapping.remapped_restart(
            model, restart, fingerprint.modes if fingerprint else None
        )
    opening = replace(opening, fingerprint=fingerprint, restart=restart)
    latest, settings = stored.successor or stored.snapshot, opening.settings
    if stored.cache and not opening.map_has_moved:
        if settings.ess and latest.lost_round >= latest.outcome.first_kept_round:
            settings = replace(settings, ess=settings.ess + latest.lost_ess)
        snapshot = replace(latest, job=asked.job, identity=latest.identity | asked.identity)
        earlier = stored.snapshot if stored.successor else None
        return replace(
            opening, settings=settings, snapshot=snapshot, earlier=earlier, **stored.cache
        )
    if restart is None:
        return opening
    old = latest.outcome
    outcome = replace(
        asked.outcome,
        evaluations=old.evaluations,
        nan_count=old.nan_count,
        timeout_count=old.timeout_count,
        effort=old.effort,
        events=old.events,
    )
    restart = replace(restart, evaluations=old.evaluations, nans=old.nan_count)
    snapshot = replace(asked, outcome=outcome)
    return replace(opening, snapshot=snapshot, restart=restart, earlier=stored.snapshot)
