"""Writing reports and exports so that a failure leaves the old files, and no input is lost."""

import errno
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from ptmpi.errors import InputError, StorageError
from ptmpi.files import replacing
from ptmpi.record import Job

Content = str | Callable[[Path], object]  # a file's text, or a function that writes it
BAD_PATH = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG, errno.ENOTDIR}


def write_files(job: Job, contents: Mapping[Path, Content]) -> list[Path]:
    """Put the files in place once all of them are written."""
    try:
        with ExitStack() as stack:
            for path, content in contents.items():
                check_target(job, path)
                # A random name, because every rank of a script may write the same file at once.
                draft = stack.enter_context(replacing(path, path.with_name(f".{uuid.uuid4()}.tmp")))
                if isinstance(content, str):  # which may quote a path that is not UTF-8
                    draft.write_text(content, encoding="utf-8", errors="backslashreplace")
                else:
                    draft.touch()  # so that a refusal is the system's own, with its errno
                    content(draft)
    except OSError as error:
        kind = InputError if error.errno in BAD_PATH else StorageError
        raise kind(f"Cannot write {path}: {error.strerror or error}") from error
    return list(contents)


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
