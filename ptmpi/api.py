"""`sample` and `load`. They import what they need when called, so that `import ptmpi` is quick."""

from __future__ import annotations  # so that `inspect.signature` needs no import of MPI

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from ptmpi.result import Result


def sample(model: object, *, comm: Intracomm | None = None, **keywords: Any) -> Result:
    """Draw from a model's posterior. Under mpirun, call this on every rank; each gets the result.

    output: a folder for checkpoints and draws. If it holds this job already, the job resumes.
        With none, nothing is written.
    start_from: a Result, or a run's folder, whose draws and modes a new job begins from. They are
        matched by name; the priors, data and parameters may differ.
    ess: stop once converged with this effective sample size. None spends the whole budget.
    max_evaluations: a budget of likelihood calls for the whole job.
    max_time: seconds for this invocation.
    seed: drawn and recorded when absent.
    walkers: states at each temperature; 64 by default.
    rungs, swap_every, moves: adapted to the problem when absent.
    method: "tempering", or "dynamic-temperature", which takes reweighting, boost and
        target_acceptance.
    checkpoint_every: seconds. By default it grows from 10 to 300 as the job ages.
    processes: cores of this machine to use, with no mpirun. It never changes the result.
    layout: "auto", "rungs" or "walkers": how ranks share the work. It never changes the result.
    nan_is_zero: count a NaN as zero likelihood, instead of stopping at it.
    call_timeout: seconds, after which a call of the likelihood is ended and counts as zero.
    progress: False silences all but warnings.
    comm: an mpi4py communicator to run on, instead of all ranks.

    SIGUSR1, SIGTERM and `max_time` save the job and return a result whose status is "stopped".
    After either signal, so do later calls, at once. Ctrl-C saves, and raises KeyboardInterrupt.
    """
    from ptmpi.model import as_model
    from ptmpi.result import Result
    from ptmpi.run.request import read_request
    from ptmpi.run.script import run_in_script

    return Result(*run_in_script(lambda: as_model(model), lambda: read_request(keywords), comm))


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a finished, interrupted or running job. It needs neither MPI nor the model."""
    from ptmpi.result import Result
    from ptmpi.store.reading import read_record

    path = Path(folder).expanduser()
    record = read_record(path.absolute(), lambda text: warnings.warn(text, stacklevel=5))
    return Result(record, path)
