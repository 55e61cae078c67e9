"""The note that names the point at which a rank crashed, until the job is next resumed."""

from contextlib import suppress
from pathlib import Path


def crash_path(folder: Path) -> Path:
    return folder / ".crash"


def read_crash(folder: Path) -> str:
    with suppress(OSError, ValueError):
        return crash_path(folder).read_text(encoding="utf-8", errors="replace")
    return ""
