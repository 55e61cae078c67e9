"""Writing reports and exports so that a failure leaves the old file, and no input is lost."""

import errno
import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from ptmpi.errors import InputError, StorageError
from ptmpi.record import Job

Writer = Callable[[Path], object]
BAD_PATH = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG, errno.ENOTDIR}


def write_files(job: Job, writers: Mapping[Path, Writer]) -> list[Path]:
    """Have each writer fill a temporary file, and put them in place once all have succeeded."""
    # Random names, because every rank of a script may write the same file at once.
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.tmp") for path in writers}
    try:
        for path in writers:
            check_target(job, path)
        for path, write in writers.items():
            drafts[path].touch()
            write(drafts[path])
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        kind = InputError if error.errno in BAD_PATH else StorageError
        raise kind(f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()
    return list(writers)


def check_target(job: Job, path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder")
    for argument in job.command:
        for word in (argument, argument.partition("=")[2]):
            source = os.path.join(job.directory, word)
            if os.path.isfile(source) and path.exists() and path.samefile(source):
                raise InputError(f"Will not overwrite {path}: it is an input of this run")


def text_writer(text: str) -> Writer:
    # A path that is not UTF-8 may appear in the text.
    return lambda path: path.write_text(text, encoding="utf-8", errors="backslashreplace")
