"""What the user asks of one invocation, sorted and checked."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError, StorageError
from ptmpi.options import Options
from ptmpi.settings import Settings


@dataclass(frozen=True)
class Request:
    settings: Settings
    options: Options
    seed_is_drawn: bool  # so a saved job's seed takes its place
    command: tuple[str, ...] = ()  # MODEL and its ARGs, if the command line started the job
    directory: str = ""  # where to load it
    start_from: Posterior | Path | None = None  # read only if the job is new


def read_request(
    keywords: Mapping[str, Any], command: tuple[str, ...] = (), directory: str = ""
) -> Request:
    """Sort the keywords of `sample` into those of the chain and those of the invocation."""
    of_chain, of_invocation = ([field.name for field in fields(cls)] for cls in (Settings, Options))
    for name in keywords:
        if name not in (known := [*of_chain, *of_invocation, "start_from"]):
            hints = get_close_matches(name, known, 1)
            raise InputError(f"no setting {name!r}" + "".join(f": try {hint}" for hint in hints))
    seed_is_drawn = keywords.get("seed") is None
    given = {**keywords, "seed": secrets.randbelow(2**32)} if seed_is_drawn else keywords
    settings = Settings(**{name: given[name] for name in of_chain if name in given})
    options = Options(**{name: given[name] for name in of_invocation if name in given})
    if settings.budget is None and options.max_time is None:
        raise InputError("with ess none the run would never end: give max_evaluations or max_time")
    start = keywords.get("start_from")
    if not isinstance(start, Posterior | str | os.PathLike | None) or start == "":
        raise InputError(f"start_from must be a Result or the folder of a run, not {start!r:.80}")
    if isinstance(start, str | os.PathLike):
        start = Path(start).expanduser().absolute()
    return Request(settings, options, seed_is_drawn, command, directory, start)


def job_seed(request: Request) -> int:
    """The seed that the job will have, for loading its model before the folder is opened."""
    from ptmpi.store.reading import read_snapshot

    if request.seed_is_drawn and request.options.folder:
        with suppress(InputError, StorageError):  # no job yet, or one that `open_job` reports
            return read_snapshot(request.options.folder).job.seed
    return request.settings.seed
