"""What `ptmpi resume` takes over from the stored job, and where it loads the model."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.cli.flags import RUNNING

if TYPE_CHECKING:
    from ptmpi.record import Job
    from ptmpi.store.snapshot import Snapshot


def stored_keywords(snapshot: "Snapshot") -> dict[str, Any]:
    """The stopping rules, and what the user chose for the chain. Defaults are this version's."""
    settings = snapshot.job.settings
    return {name: settings[name] for name in RUNNING if name in settings} | snapshot.identity


def project_directory(job: "Job", folder: Path, here: Path) -> Path:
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
