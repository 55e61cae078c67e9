"""The commands that sample: run and the demonstration, and what resume and select share."""

import argparse
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ptmpi.cli.flags import Commands, add_command, add_flags, add_folders, add_model, keywords_in
from ptmpi.errors import InputError
from ptmpi.mpi.collective import collectively, from_rank_zero
from ptmpi.mpi.communicator import Communicator
from ptmpi.mpi.launch import connect
from ptmpi.process.signals import catching_signals

if TYPE_CHECKING:
    from ptmpi.model import Model
    from ptmpi.result import Result
    from ptmpi.store.snapshot import Snapshot

EXIT_STATUS = {"converged": 0, "unconverged": 3, "stopped": 75}
DEMONSTRATION = "ptmpi.examples.demonstration"
NEXT_STEPS = """
That was the demonstration: simulated velocities of a star, whose planet has two possible periods.
To sample your own model, write a file such as line.py:

    import ptmpi

    def log_likelihood(x):
        slope, offset = x
        return -0.5 * ((2.0 * slope + offset - 3.1) ** 2 + (offset - 0.9) ** 2)

    model = ptmpi.Model(log_likelihood, priors={"slope": (-10, 10), "offset": (-10, 10)})

and run it:

    python -m ptmpi check line.py
    mpirun -n 4 python -m ptmpi run line.py --output runs/line"""


class Invocation(NamedTuple):
    command: tuple[str, ...]  # MODEL and its ARGs
    directory: str  # where to load it
    keywords: dict[str, Any]  # of `sample`

    @property
    def folder(self) -> Path | None:
        """As it was typed, for messages."""
        return Path(output).expanduser() if (output := self.keywords.get("output")) else None


def add_commands(commands: Commands) -> None:
    purpose = "sample a model; on a folder that holds the same job, resume it"
    parser = add_command(commands, run, purpose)
    add_model(parser)
    add_folders(parser, "the run's folder")
    add_flags(parser, shaping=True)


def run(arguments: argparse.Namespace) -> int:
    with launched() as comm:
        return sample_and_conclude(comm, comm.broadcast(invocation_in(arguments)))


def demonstrate(arguments: argparse.Namespace) -> int:
    with launched() as comm:
        invocation = Invocation((DEMONSTRATION,), str(Path.cwd()), {"seed": 1})
        return sample_and_conclude(comm, comm.broadcast(invocation), NEXT_STEPS)


def invocation_in(arguments: argparse.Namespace) -> Invocation:
    return Invocation((arguments.model, *arguments.words), str(Path.cwd()), keywords_in(arguments))


@contextmanager
def launched() -> Iterator[Communicator]:
    """Signals are caught before the slow imports, and again after MPI has set its own handlers."""
    with catching_signals(), connect() as comm, catching_signals():
        yield comm


def run_command(comm: Communicator, invocation: Invocation) -> Snapshot | None:
    """Run or resume one job. Rank 0 gets its last snapshot."""
    from ptmpi.model.loading import load_model
    from ptmpi.run.job import run_job
    from ptmpi.run.request import job_seed, read_request

    def load() -> Model:
        try:
            stack.enter_context(chdir(directory))
        except OSError as error:
            raise InputError(f"cannot enter {directory}: {error.strerror}") from None
        return load_model(command[0], command[1:], seed)

    command, directory, keywords = invocation
    request = collectively(comm, lambda: read_request(keywords, command, directory))
    seed = from_rank_zero(comm, lambda: job_seed(request))
    with ExitStack() as stack:
        return run_job(comm, request, load, in_script=False)


def sample_and_conclude(comm: Communicator, invocation: Invocation, last_words: str = "") -> int:
    def conclude() -> int:
        result = result_of(snapshot, invocation)
        if result.status != "stopped":
            print(f"{result}\n{last_words}".rstrip("\n"), flush=True)
        elif result.folder:  # time may be short, so the draws are not read
            print(how_to_continue(result.folder), flush=True)
        return EXIT_STATUS[result.status]

    snapshot = run_command(comm, invocation)
    return from_rank_zero(comm, conclude)


def result_of(snapshot: Snapshot | None, invocation: Invocation) -> Result:
    from ptmpi.result import Result
    from ptmpi.store.draws import to_record

    assert snapshot is not None
    return Result(to_record(snapshot, invocation.folder), invocation.folder)


def how_to_continue(folder: Path) -> str:
    return f"Stopped and saved. To continue: ptmpi resume {shlex.quote(str(folder))}"
