"""What format 1 stored under the engine's names, as the layers of later formats."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ptmpi.record import ModelFingerprint, Parameter, Probes, Restart
from ptmpi.store import checksummed
from ptmpi.store.snapshot import Snapshot, draws_path

_CHAIN_DEFAULTS = {
    **dict.fromkeys(("seed", "walkers", "rungs", "swap_every", "moves", "boost", "schedule")),
    "method": "tempering",
    "reweighting": "exact",
    "target_acceptance": 0.2,
}


def completed(snapshot: Snapshot, folder: Path) -> Snapshot:
    """Format 1 put defaults in the identity, and did not record the sizes of draws files."""
    given = {
        name: value
        for name, value in snapshot.identity.items()
        if value != _CHAIN_DEFAULTS.get(name, value)
    }
    paths = [draws_path(folder, number) for number in snapshot.draw_files[:, 0]]
    sizes = np.array([path.stat().st_size if path.exists() else 0 for path in paths], np.int64)
    sizes[sizes == 0] = sizes.max(initial=1)
    job = replace(snapshot.job, parameters=tuple(map(_with_shape, snapshot.job.parameters)))
    return replace(snapshot, job=job, identity=given, draw_bytes=sizes)


def _with_shape(parameter: Parameter) -> Parameter:
    """Format 1 had a prior's shape only in its description."""
    shape = {"uniform": "value", "loguniform": "log"}.get(parameter.prior.partition("(")[0], "")
    return replace(parameter, uniform_in="" if "knee" in parameter.prior else shape)


def restart(file: h5py.File) -> Restart | None:
    if (run := checksummed.read(file, "run", Any)) is None:
        return None
    plan, grid, pool = run["plan"], run["grid"], run["pool"]
    return Restart(
        np.array([rung["beta"] for rung in [plan["cold"]] * plan["copies"] + plan["hot"]], float),
        grid["latent"],
        grid["points"],
        grid["log_likelihood"],
        pool["latent"].reshape(pool["weights"].size, -1),
        pool["log_likelihood"].ravel(),
        pool["weights"].ravel(),
        plan["cold"]["mixture"]["means"],
        run["evaluations"],
        run["nan_count"],
        run["round"] + 1,
    )


def fingerprint(file: h5py.File) -> ModelFingerprint | None:
    """The hottest walkers or the first batch, and the share of the prior that was zero."""
    job = checksummed.read(file, "snapshot", Any)["job"]
    if "run/support" in file:
        rows = [file[f"run/grid.{name}"][-1] for name in ("latent", "points", "log_likelihood")]
        found, drawn = file["run/support"][()]
        zero_share = float(1 - found / drawn)
    elif "journal/rows.done" in file:
        log, zero_share = checksummed.read(file, "journal", Any)["rows"], 0.0
        rows = [log[name][log["done"]] for name in ("latent", "points", "log_likelihood")]
    else:
        return None
    latent, points, tempered = rows
    unknown = np.full((len(latent), 1 + len(job["derived"])), np.nan)
    probes = Probes(latent, points, tempered, unknown[:, 0], unknown[:, 1:])
    return ModelFingerprint(probes, zero_share=zero_share)
