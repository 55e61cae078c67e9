"""The folder of `select`: a list of the values, and an ordinary run for each."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from ptmpi.errors import InputError, StorageError
from ptmpi.files import replacing
from ptmpi.store.snapshot import state_numbers

LIST = "selection.json"
_LONGEST_NAME = 60  # characters, which fit any file system's limit in UTF-8


@dataclass(frozen=True)
class Selection:
    over: str
    values: list[str]  # their names, in the order of their runs

    def folder_name(self, value: str) -> str:
        """Such as planets=2. If that is unsafe, its harmless characters and a digest of it all."""
        name = f"{self.over}={value}"
        plain = re.sub(r"[^\w=+.-]", "_", name)[:_LONGEST_NAME]
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
        return name if plain == name else f"{plain}~{digest}"

    def runs(self, folder: Path) -> dict[str, Path]:
        """Those that have begun, by value."""
        paths = {value: folder / self.folder_name(value) for value in self.values}
        return {value: path for value, path in paths.items() if state_numbers(path)}

    def write(self, folder: Path) -> None:
        """A folder of other things is refused."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            others = sorted(each.name for each in folder.iterdir() if each.name[0] != ".")
            if others and LIST not in others:
                raise InputError(
                    f"{folder} holds {others[0]!r}: give an empty or new output folder"
                )
            with replacing(folder / LIST, folder / f".{LIST}") as draft:
                draft.write_text(json.dumps(vars(self)))
        except OSError as error:
            raise InputError(f"cannot use {folder} as the output: {error.strerror}") from error


def read_selection(folder: Path) -> Selection | None:
    """None if the folder is not one of `select`."""
    if state_numbers(folder) or not (path := folder / LIST).is_file():
        return None
    try:
        return Selection(**json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise StorageError(f"cannot read {path} ({error}): run the select command again") from error
