"""The resume command: what it takes over from the stored job, and where it loads the model."""

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.cli.flags import RUNNING, Commands, add_command, add_flags, keywords_in
from ptmpi.cli.running import Invocation, launched, sample_and_conclude
from ptmpi.cli.selecting import select_and_conclude
from ptmpi.errors import InputError
from ptmpi.mpi.collective import from_rank_zero

if TYPE_CHECKING:
    from ptmpi.record import Job
    from ptmpi.store.selection import Selection
    from ptmpi.store.snapshot import Snapshot


def add_commands(commands: Commands) -> None:
    purpose = "continue a run on any number of ranks, or extend it with a higher --ess or budget"
    parser = add_command(commands, resume, purpose)
    parser.add_argument("output", metavar="DIR", help="the folder of a run, or of select")
    add_flags(parser, shaping=False)


def resume(arguments: argparse.Namespace) -> int:
    with launched() as comm:
        invocation, selection = from_rank_zero(comm, lambda: _stored(arguments))
        if selection is None:
            return sample_and_conclude(comm, invocation)
        return select_and_conclude(comm, invocation, selection.over, selection.values)


def _stored(arguments: argparse.Namespace) -> tuple[Invocation, Selection | None]:
    from ptmpi.store.reading import read_snapshot
    from ptmpi.store.selection import read_selection

    folder = Path(os.path.abspath(Path(arguments.output).expanduser()))
    if selection := read_selection(folder):  # its first run has the command and the keywords
        folder = next(iter(selection.runs(folder).values()), folder)
    snapshot = read_snapshot(folder)
    if not (job := snapshot.job).command:
        raise InputError(
            f"{arguments.output} was started from Python: run its script again to resume it"
        )
    command = job.command[:-1] if selection else job.command
    directory = project_directory(job, folder, Path.cwd())
    if {directory, Path.cwd()} != {Path(job.directory)} or folder != Path(job.folder):
        print(f"ptmpi: loading {shlex.join(command)} in {directory}", file=sys.stderr)
    keywords = stored_keywords(snapshot) | keywords_in(arguments)
    return Invocation(command, str(directory), keywords), selection


def stored_keywords(snapshot: Snapshot) -> dict[str, Any]:
    """The stopping rules, and what the user chose for the chain. Defaults are this version's."""
    settings = snapshot.job.settings
    return {name: settings[name] for name in RUNNING if name in settings} | snapshot.identity


def project_directory(job: Job, folder: Path, here: Path) -> Path:
    """A run that was copied or moved along with its project belongs to the copy.

    Of the likely directories, it is the first that holds the most of the files in the command.
    """
    then, likely = Path(job.directory), []
    if job.folder:
        way = os.path.relpath(job.folder, then)
        likely += [
            each for each in (folder, *folder.parents, here) if os.path.relpath(folder, each) == way
        ]
    if (
        folder.is_relative_to(here)
        and not folder.is_relative_to(then)
        and str(folder) != job.folder
    ):
        likely.append(here)
    module = job.command[0].replace(".", "/")
    names = {f"{module}.py", *job.command, *(word.partition("=")[2] for word in job.command)} - {""}
    return max(
        filter(Path.is_dir, (*likely, then, here)),
        key=lambda directory: sum(os.path.exists(directory / name) for name in names),
    )
