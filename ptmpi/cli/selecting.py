"""The command that weighs the values of one of a model's arguments."""

import argparse
from collections.abc import Iterable
from contextlib import chdir
from typing import TYPE_CHECKING, Any

from ptmpi.cli import running, values
from ptmpi.cli.flags import Commands, add_command, add_flags, add_folders, add_model
from ptmpi.errors import InputError
from ptmpi.mpi.collective import from_rank_zero
from ptmpi.mpi.communicator import Communicator
from ptmpi.process.signals import catching_signals

if TYPE_CHECKING:
    from ptmpi.model import Model
    from ptmpi.result import Result


def add_commands(commands: Commands) -> None:
    purpose = "sample a model at each value of an argument, and give each value's probability"
    parser = add_command(commands, select, purpose)
    add_model(parser)
    over = "planets=0:8, with both ends, or noise=white,gp"
    parser.add_argument(
        "--over",
        metavar="KEY=VALUES",
        type=values.choice,
        action="append",
        required=True,
        help=over,
    )
    add_folders(parser, "gets a folder for each value; the same command resumes")
    add_flags(parser, shaping=True)


def select(arguments: argparse.Namespace) -> int:
    (key, texts), *more = arguments.over
    if more:
        raise InputError("--over can be given only once")
    given = (word.removeprefix("--").partition("=")[0] for word in arguments.words if "=" in word)
    if key.replace("-", "_") in (each.replace("-", "_") for each in given):
        raise InputError(f"{key} is given both to the model and to --over")
    with running.launched() as comm:
        invocation = comm.broadcast(running.invocation_in(arguments))
        return select_and_conclude(comm, invocation, key, texts)


def select_and_conclude(
    comm: Communicator, invocation: running.Invocation, key: str, texts: Iterable[str]
) -> int:
    from ptmpi.model.loading import load_model
    from ptmpi.selection import Choice, weigh

    def load(text: str, seed: int) -> Model:
        with chdir(directory), catching_signals() as stop_flag, stop_flag.interruptible():
            return load_model(command[0], (*command[1:], f"{key}={text}"), seed)

    def sample(text: str, own: dict[str, Any]) -> Result:
        job = running.Invocation((*command, f"{key}={text}"), directory, own)
        return running.result_of(comm.broadcast(running.run_command(comm, job)), job)

    def conclude() -> int:
        if any(result.status == "stopped" for result in comparison.results.values()):
            assert invocation.folder
            print(running.how_to_continue(invocation.folder), flush=True)
            return running.EXIT_STATUS["stopped"]
        print(comparison, flush=True)
        return running.EXIT_STATUS["converged" if comparison.converged else "unconverged"]

    command, directory, keywords = invocation
    comparison = weigh(comm, Choice(key, texts, load, sample), keywords)
    return from_rank_zero(comm, conclude)
