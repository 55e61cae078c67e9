"""The key under which the engine's own state is stored, and can be trusted again."""

import hashlib
import json
from functools import cache
from importlib.resources import files
from pathlib import Path

from ptmpi.model import Model
from ptmpi.settings import Settings

_NOT_NUMERICAL = ("analysis", "cli", "examples", "report", "store")


def cache_key(model: Model, settings: Settings) -> str:
    """Beside the code, the state's meaning depends on the defaults and on the model's own moves."""
    moves = [[group.tolist() for group in model.groups], [weight for _, weight in model.jumps]]
    chain = settings.identity() | {"seed": None}  # a drawn seed gives way to the stored one
    facts = json.dumps([source_hash(Path(str(files("ptmpi")))), chain, moves])
    return hashlib.sha256(facts.encode()).hexdigest()


@cache
def source_hash(package: Path) -> str:
    """Of the contents of every source file but those that cannot change a chain."""
    contents = (
        path.read_bytes()
        for path in package.rglob("*.py")
        if path.relative_to(package).parts[0] not in _NOT_NUMERICAL
    )
    return hashlib.sha256(b"\0".join(sorted(contents))).hexdigest()
