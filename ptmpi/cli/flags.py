"""What the commands' parsers share. A keyword of `sample` that is not typed is not passed on."""

import argparse
from collections.abc import Callable
from typing import Any

from ptmpi.cli import values
from ptmpi.options import LAYOUTS

type Commands = argparse._SubParsersAction[Any]

_COUNT: dict[str, Any] = {"type": values.count, "metavar": "N"}
_LIMIT: dict[str, Any] = {"type": values.or_none(values.count), "metavar": "N"}
_TIME: dict[str, Any] = {"type": values.or_none(values.duration), "metavar": "TIME"}

# These may change from one invocation of a job to the next.
RUNNING: dict[str, dict[str, Any]] = {
    "ess": {**_LIMIT, "help": "stop at this effective sample size (2000); none spends the budget"},
    "max_evaluations": {**_LIMIT, "help": "likelihood calls for the whole job"},
    "max_time": {**_TIME, "help": "for this invocation: seconds, 15m, 2h, 2:30:00 or 1-12"},
    "checkpoint_every": {**_TIME, "help": "between saves (grows from 10 s to 5 minutes)"},
    "processes": {**_COUNT, "help": "cores of this machine to use, with no mpirun (1)"},
    "layout": {"choices": LAYOUTS, "help": "how ranks share the work; never changes the result"},
    "nan_is_zero": {
        "action": argparse.BooleanOptionalAction,
        "help": "count NaN as zero likelihood, instead of stopping",
    },
    "call_timeout": {**_TIME, "help": "count a call that takes longer as zero likelihood"},
    "progress": {"action": argparse.BooleanOptionalAction, "help": "show progress (on)"},
}
SHAPING: dict[str, dict[str, Any]] = {
    "seed": {**_COUNT, "help": "drawn and recorded when absent"},
    "walkers": {**_COUNT, "help": "chains at each temperature"},
    "rungs": {**_COUNT, "help": "temperatures; 1 gives plain MCMC (chosen from the problem)"},
    "swap_every": {**_COUNT, "help": "local steps between swaps"},
    "moves": {"type": values.moves, "help": "names with optional weights: mixture=3,dream=1"},
    "method": {"help": "tempering (default) or dynamic-temperature"},
    "reweighting": {"help": "of dynamic-temperature: exact (default), flux or published"},
    "boost": {"type": float, "metavar": "T", "help": "of dynamic-temperature: a fixed boost"},
    "target_acceptance": {"type": float, "metavar": "RATE", "help": "of the multiplier (0.2)"},
}


def add_command(
    commands: Commands, handler: Callable[[argparse.Namespace], int], purpose: str
) -> argparse.ArgumentParser:
    """It has its handler's name."""
    parser: argparse.ArgumentParser = commands.add_parser(
        handler.__name__, help=purpose, description=purpose
    )
    parser.set_defaults(handler=handler)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False  # the model's own --key=value must not pass for a flag
    parser.add_argument("model", metavar="MODEL", help="a file or module that defines `model`")
    parser.add_argument(
        "words", metavar="ARG", nargs="*", default=[], help="words and key=value for the model"
    )


def add_folders(parser: argparse.ArgumentParser, output: str) -> None:
    start = "another run, whose draws and modes a new job begins from"
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help=output)
    parser.add_argument("--start-from", metavar="DIR", default=argparse.SUPPRESS, help=start)


def add_flags(parser: argparse.ArgumentParser, shaping: bool) -> None:
    for title, flags in (("running", RUNNING), ("shaping the chain", SHAPING if shaping else {})):
        group = parser.add_argument_group(title)
        for name, details in flags.items():
            group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, **details)


def keywords_in(arguments: argparse.Namespace) -> dict[str, Any]:
    names = {"output", "start_from", *RUNNING, *SHAPING}
    return {name: value for name, value in vars(arguments).items() if name in names}
