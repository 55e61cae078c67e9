"""Make sure that every rank has the same likelihood, and the one that the run began with."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError
from ptmpi.model.checking import TOLERANCE
from ptmpi.session.caller import Caller
from ptmpi.session.opening import Opening

_SAVED_ROWS = 4
_FRESH_ROWS = 2


@dataclass(frozen=True)
class Witness:
    latent: Floats  # (n, dim)
    points: Floats  # (n, dim)
    log_likelihood: Floats  # (n,)
    is_saved: bool  # or else rank 0 has just evaluated it
    peak: float = np.inf  # the posterior's log-likelihood, once it is known

    @property
    def tolerance(self) -> Floats:
        """Room for other processors' and batches' rounding. A huge constant hardly widens it."""
        size = np.abs(np.nan_to_num(self.log_likelihood, neginf=0))
        depth = np.minimum(size, 1e3 + np.abs(self.peak - self.log_likelihood))
        tolerance: Floats = TOLERANCE * (1 + depth) + 1e-13 * size
        return tolerance


def choose_witness(opening: Opening | None, caller: Caller, ranks: int) -> Witness | None:
    if opening is None:  # not rank 0
        return None
    if opening.run is not None:
        grid = opening.run.grid
        witness = _among(grid.latent, grid.points, grid.log_likelihood, True)
        if witness is None or opening.snapshot.outcome.phase == "anneal":
            return witness
        return replace(witness, peak=float(grid.log_likelihood.max()))
    if opening.journal is not None:
        rows = opening.journal.rows
        return _among(rows.latent, rows.points, rows.log_likelihood, rows.done)
    if ranks == 1:
        return None
    model = caller.model
    latent = model.relabel(model.space.draw(np.random.default_rng(0), _FRESH_ROWS))
    found = caller.call(latent, nan_is_zero=True)
    return Witness(latent, found.points, found.log_likelihood, is_saved=False)


def _among(latent: Floats, points: Floats, values: Floats, done: Bools | bool) -> Witness | None:
    """A few of the saved points with a finite likelihood, from the coldest to the hottest."""
    known = np.argwhere(np.isfinite(values) & done)
    if not len(known):
        return None
    rows = tuple(known[np.unique(np.linspace(0, len(known) - 1, _SAVED_ROWS).astype(int))].T)
    return Witness(latent[rows], points[rows], values[rows], is_saved=True)


def confirm_witness(witness: Witness | None, caller: Caller) -> None:
    if witness is None:
        return
    if witness.latent.shape[1] != caller.model.dim:
        raise InputError("the model has other parameters than on rank 0")
    found = caller.call(witness.latent, nan_is_zero=True)
    same = np.isclose(found.log_likelihood, witness.log_likelihood, 0, witness.tolerance)
    if not np.allclose(found.points, witness.points, rtol=1e-9, atol=0, equal_nan=True):
        finding = "the priors give other points"
    elif not same.all():
        row = np.argmin(same)
        now, before = found.log_likelihood[row], witness.log_likelihood[row]
        finding = f"a point with log-likelihood {before:.12g} now has {now:.12g}"
    else:
        return
    if witness.is_saved:
        raise InputError(
            f"the model or its data changed since the run was saved ({finding}): "
            "restore them, or give a new output folder"
        )
    raise InputError(
        f"the model differs from rank 0's ({finding}): every rank must read the same data, "
        "and simulate any with a fixed seed"
    )
