"""`select`: run a model at each value of a choice, and weigh the values by their evidences."""

from __future__ import annotations  # so that `inspect.signature` needs no import of MPI

import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.api import sample
from ptmpi.errors import InputError, StorageError
from ptmpi.model import Model, as_model
from ptmpi.mpi.collective import collectively, from_rank_zero
from ptmpi.mpi.communicator import Communicator
from ptmpi.mpi.launch import connect
from ptmpi.report.comparison import Comparison, name_of, ranked
from ptmpi.report.webpage import REPORT
from ptmpi.result import Result
from ptmpi.run.progress import Progress
from ptmpi.run.request import Request, job_seed, read_request
from ptmpi.store.selection import Selection, read_selection
from ptmpi.store.snapshot import state_numbers

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

MOST_VALUES = 1000


@dataclass(frozen=True)
class Choice:
    """What is chosen among, and how to load and sample each value's model on every rank."""

    name: str
    values: Iterable[Hashable]
    load: Callable[[Any, int], Model]  # from a value and the seed
    sample: Callable[[Any, dict[str, Any]], Result]  # from a value and the keywords of `sample`


def select(
    function: Callable[[Any], object],
    values: Iterable[Any] | Mapping[Any, Any],
    *,
    comm: Intracomm | None = None,
    **keywords: Any,
) -> Comparison:
    """Sample `function(value)` for each value, and give each its posterior probability.

    The values are sorted, and each run starts from the one before. Give a dictionary to name
    values that are not numbers, text or functions. `Comparison.results` has each run by its value.

    The keywords are those of `sample`, and hold for each run, but `max_time` is for them all.
    `output` gets a folder for each value, and the reports. Call it again to resume.
    """
    if not callable(function):
        raise InputError("select needs a function that takes a value and returns a Model")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"select needs a list of values, not {values!r}")

    def load(key: Any, seed: int = 0) -> Model:
        return as_model(function(values[key] if isinstance(values, Mapping) else key))

    def sample_one(key: Any, keywords: dict[str, Any]) -> Result:
        return sample(collectively(ranks, partial(load, key)), comm=comm, **keywords)

    with connect(comm) as ranks:
        return weigh(ranks, Choice("value", values, load, sample_one), keywords)


def weigh(comm: Communicator, choice: Choice, keywords: dict[str, Any]) -> Comparison:
    """Every rank calls this, and gets the comparison. It ends at the first run that is stopped."""
    request, values = collectively(comm, lambda: (_request(keywords), in_order(choice.values)))
    options, deadline = request.options, request.options.deadline()
    progress = Progress(options.progress and comm.rank == 0)
    stored, output = Selection(choice.name, [name_of(value) for value in values]), options.folder
    seed = from_rank_zero(comm, lambda: _shared_seed(request))
    for value in values:  # a bad one must not wait for the runs before it
        collectively(comm, partial(_require_evidence, choice, value, seed))

    ended: dict[int, Result] = {}
    begun = from_rank_zero(comm, lambda: list(stored.runs(output)) if output else [])
    with _listed(comm, stored, output) if output else nullcontext():
        # Stored runs come first, so that they refuse a changed model before it has a run here.
        for index in sorted(range(len(values)), key=lambda at: stored.values[at] not in begun):
            name = stored.folder_name(stored.values[index])
            progress.note(f"run {len(ended) + 1} of {len(values)}: {name}")
            own = keywords | {"seed": seed, "output": output and output / name}
            if options.max_time is not None:
                own["max_time"] = comm.broadcast(max(deadline - time.monotonic(), 0))
            if index - 1 in ended:
                own["start_from"] = ended[index - 1]
            ended[index] = choice.sample(values[index], own)
            if ended[index].status == "stopped":
                break

    results = {values[at]: ended[at] for at in sorted(ended)}
    waiting = [name for at, name in enumerate(stored.values) if at not in ended]
    comparison = ranked(results, choice.name, waiting)
    if output and ended[index].status != "stopped":
        write = partial(_write_reports, comparison, results.values(), output, progress)
        from_rank_zero(comm, write)
    return comparison


def in_order(values: Iterable[Hashable]) -> list[Hashable]:
    """Numbers by size, and then the rest by name, so that the order given changes nothing."""
    named: dict[str, Hashable] = {}
    for value in islice(values, MOST_VALUES + 1):
        name = name_of(value)
        is_nameless = (" at 0x" in name or name == "<lambda>") and name != value
        if is_nameless or not isinstance(value, Hashable):
            raise InputError(f"{name} has no lasting name: give select a dictionary of the values")
        if name in named or value in named.values():
            raise InputError(f"the value {name} is given twice")
        named[name] = value
    if not 1 < len(named) <= MOST_VALUES:
        raise InputError(f"select needs from 2 to {MOST_VALUES} values")

    def place(name: str) -> tuple[float, str]:
        with suppress(ValueError):
            return (math.inf if math.isnan(size := float(name)) else size), name
        return math.inf, name

    return [named[name] for name in sorted(named, key=place)]


def _request(keywords: dict[str, Any]) -> Request:
    request = read_request(keywords)
    if request.settings.budget is None:
        raise InputError("with ess none the first run would never end: give max_evaluations")
    if request.settings.reweighting != "exact":
        raise InputError("select needs evidences, which only the exact reweighting gives")
    return request


def _shared_seed(request: Request) -> int:
    """That of any runs in the output already, since a model may simulate its data from the seed."""
    output = request.options.folder
    first = min(filter(state_numbers, output.glob("*=*")), default=None) if output else None
    return job_seed(replace(request, options=replace(request.options, output=first)))


@contextmanager
def _listed(comm: Communicator, selection: Selection, folder: Path) -> Iterator[None]:
    """Store the list of values. If a stored run refuses the model, the earlier list comes back."""

    def replace_list() -> Selection | None:
        earlier = None
        with suppress(StorageError):  # a damaged list is mended by writing it again
            earlier = read_selection(folder)
        if earlier and earlier.over != selection.over and earlier.runs(folder):
            raise InputError(
                f"{folder} holds runs over {earlier.over}, not {selection.over}: "
                "give a new output folder"
            )
        selection.write(folder)
        return earlier

    earlier = from_rank_zero(comm, replace_list)
    try:
        yield
    except InputError:
        if earlier and comm.rank == 0:
            earlier.write(folder)
        raise


def _require_evidence(choice: Choice, value: Hashable, seed: int) -> None:
    label = f"{choice.name}={name_of(value)}"
    try:
        model = choice.load(value, seed)
    except InputError as error:
        raise InputError(f"with {label}, {error}") from error
    if model.log_evidence_offset is None:
        raise InputError(f"{label} has no evidence. {model.evidence_note}")


def _write_reports(
    comparison: Comparison, results: Iterable[Result], folder: Path, progress: Progress
) -> None:
    try:
        for result in results:
            assert result.folder
            result.report(result.folder / REPORT)
        progress.note(f"wrote {comparison.report(folder / REPORT)}, and a report for each run")
    except InputError as error:  # as without Matplotlib, which must not cost the answer
        progress.say(f"no report was written: {error}")
