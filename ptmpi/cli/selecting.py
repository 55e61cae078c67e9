"""The command that weighs the values of one of a model's arguments."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.cli import values
from ptmpi.cli.flags import add_flags, add_folders, add_model, keywords_in
from ptmpi.cli.running import EXIT_STATUS, launched, run_command
from ptmpi.errors import InputError
from ptmpi.mpi.collective import from_rank_zero

if TYPE_CHECKING:
    from ptmpi.model import Model
    from ptmpi.report.comparison import Comparison


def add_commands(subparsers: "argparse._SubParsersAction[Any]") -> None:
    purpose = "sample a model at each value of an argument, and give each value's probability"
    parser = subparsers.add_parser("select", help=purpose, description=purpose, allow_abbrev=False)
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
    parser.set_defaults(handler=select)


def select(arguments: argparse.Namespace) -> int:
    (key, texts), *more = arguments.over
    if more:
        raise InputError("--over can be given only once")
    if key.replace("-", "_") in (
        word.removeprefix("--").partition("=")[0].replace("-", "_")
        for word in arguments.words
        if "=" in word
    ):
        raise InputError(f"{key} is given both to the model and to --over")

    with launched() as (comm, stop_flag):
        from ptmpi.model.loading import load_model
        from ptmpi.result import Result
        from ptmpi.selection import Choice, weigh
        from ptmpi.store.draws import to_record

        def load(text: str, seed: int) -> "Model":
            with stop_flag.interruptible():
                return load_model(arguments.model, (*arguments.words, f"{key}={text}"), seed)

        def sample(text: str, keywords: dict[str, Any]) -> Result:
            command, folder = (
                (arguments.model, *arguments.words, f"{key}={text}"),
                keywords["output"],
            )
            snapshot = comm.broadcast(run_command(comm, stop_flag, (command, here, keywords)))
            assert snapshot is not None
            return Result(to_record(snapshot, folder), folder)

        here = comm.broadcast(str(Path.cwd()))
        comparison = weigh(comm, Choice(key, texts, load, sample), keywords_in(arguments))
        return from_rank_zero(comm, lambda: _conclude(comparison))


def _conclude(comparison: "Comparison") -> int:
    if any(result.status == "stopped" for result in comparison.results.values()):
        print("Stopped and saved. To continue, run the same command again.", flush=True)
        return EXIT_STATUS["stopped"]
    print(comparison, flush=True)
    return EXIT_STATUS["converged" if comparison.converged else "unconverged"]
