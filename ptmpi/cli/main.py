"""Parse the command line, call its handler, and turn the outcome into an exit status."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from ptmpi import __version__
from ptmpi.cli import checking, reading, resuming, running, selecting
from ptmpi.errors import InputError
from ptmpi.mpi.launch import is_first_process
from ptmpi.process.failure import Failure
from ptmpi.process.signals import STOP_SIGNALS, Stopped
from ptmpi.process.threads import start_no_threads

DESCRIPTION = """\
Parallel tempering for black-box likelihoods with many peaks.
With no command, it runs a demonstration. For many ranks: mpirun -n 64 python -m ptmpi ..."""
EPILOG = """\
exit status:
   0  converged
   1  the model or the machine failed; the last checkpoint is intact
   2  bad input
   3  ended without converging
  75  stopped by a signal or --max-time, saved, and ready to resume"""
SAMPLING = (running.run, resuming.resume, running.demonstrate, selecting.select)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> Parser:
    parser = Parser(
        prog="ptmpi",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ptmpi {__version__}")
    parser.set_defaults(handler=running.demonstrate)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (running, resuming, selecting, checking, reading):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours
        start_no_threads()
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        warnings.formatwarning = _format_warning
    try:
        if (arguments := _parse_on_each_rank(argv)) is None:
            return 0
        if argv is None and arguments.handler in SAMPLING:
            # The job catches these. One that comes after its end must not spoil the status.
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
        from ptmpi.process.pools import forking_by_default

        with forking_by_default():  # a model file may start a pool as it loads
            status: int = arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except (Exception, Stopped) as error:
        failure = Failure.of(error)
        if is_first_process():
            failure.explain()
        return failure.status
    return status


def _parse_on_each_rank(argv: Sequence[str] | None) -> argparse.Namespace | None:
    """Only the first fails on bad words. A launcher that saw another fail would kill it unheard."""
    try:
        return _parse(argv)
    except InputError:
        if is_first_process():
            raise
        return None


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments, others = parser.parse_known_args(argv)
    # A model's words may follow the options, and may be spelled --key=value.
    takes_words = hasattr(arguments, "words")
    if unknown := [w for w in others if not takes_words or (w[:2] == "--" and "=" not in w)]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if takes_words:
        arguments.words += others
    return arguments


def _format_warning(
    message: Warning | str, category: type, filename: str, lineno: int, line: str | None = None
) -> str:
    source = "" if category is UserWarning else f" ({filename}:{lineno})"
    return f"ptmpi: warning: {message}{source}\n"
