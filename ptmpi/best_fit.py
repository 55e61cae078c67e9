"""`find_best_fit`: the highest point of the posterior, by tempered SMC, mode search and BFGS."""

from __future__ import annotations  # so that `inspect.signature` needs no import of MPI

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.methods.cooling import BestFitSettings, Schedule
from ptmpi.model import Model, as_model
from ptmpi.model.declaration import Guess, guess_to_latent, read_guess
from ptmpi.model.joint import JointPrior
from ptmpi.process.requeue import history
from ptmpi.record import Milestone
from ptmpi.result import Result
from ptmpi.run.request import Request, read_request
from ptmpi.run.script import run_in_script

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

OF_SAMPLING = ("ess", "rungs", "swap_every", "method", "reweighting", "boost", "target_acceptance")


@dataclass(frozen=True, repr=False)
class Fit:
    """The point of highest posterior density that a search found, in the user's parameters."""

    names: list[str]
    point: Floats  # (dim,)
    log_likelihood: float
    log_posterior: float
    finished: bool  # False if a budget or a signal ended the search early
    evaluations: int
    seed: int
    history: tuple[Milestone, ...]  # the rounds, each with its beta

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.names, self.point.tolist(), strict=True))

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value:.8g}" for name, value in self.values.items())
        early = "" if self.finished else ", stopped early"
        return f"<Fit: {values}; log-likelihood {self.log_likelihood:.3f}{early}>"


def _with_guess(model: Model, guess: Guess | None) -> Model:
    if guess is not None:
        rows, model = read_guess(guess, model.signature.order, model.names), copy(model)
        model.guess = model.relabel(guess_to_latent(rows, cast(JointPrior, model)))
    return model


def _request(keywords: Mapping[str, Any], schedule: Schedule) -> Request:
    for name in keywords:
        if name in OF_SAMPLING:
            raise InputError(f"{name} is a setting of sample, not of find_best_fit")
    request = read_request({**keywords, "rungs": 1})
    return replace(request, settings=BestFitSettings(**vars(request.settings), schedule=schedule))


def find_best_fit(
    model: object,
    *,
    guess: Guess | None = None,
    schedule: Schedule = "adaptive",
    comm: Intracomm | None = None,
    **keywords: Any,
) -> Fit:
    """Cool walkers to T=1, search for modes that they lost, and optimise the highest locally.

    guess: values by name, one row, or several rows to search from, in place of the model's own.
        The answer is never worse than they are.
    schedule: "adaptive" cools as fast as the walkers can follow. A ratio such as 0.9 ("geometric"
        is 0.8), or a list of falling temperatures, cools more slowly. Temperatures are added
        wherever the schedule is too steep, and below T=1 the optimiser takes over.

    `seed`, `max_evaluations`, `max_time`, `walkers`, `moves`, `output`, `checkpoint_every`,
    `processes`, `layout`, `nan_is_zero`, `progress`, `comm` and the use of MPI are as for `sample`.
    If SIGUSR1 or SIGTERM stops the search before it has any point, the script exits with status 75.
    """
    record, folder = run_in_script(
        lambda: _with_guess(as_model(model), guess), lambda: _request(keywords, schedule), comm
    )
    result = Result(record, folder)
    if (best := result.best_fit) is None:
        if history.signal:  # there is no fit to return, and the job script should try again
            raise SystemExit(75)
        raise InputError("the search ended before its first batch: allow more evaluations or time")
    return Fit(
        result.names,
        best.point,
        best.log_likelihood,
        best.log_posterior,
        result.converged,
        result.evaluations,
        result.seed,
        record.outcome.history,
    )
