"""Find the model that `ptmpi run MODEL [ARG ...]` names."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ptmpi.errors import InputError, ModelError
from ptmpi.model.calls import FAILURES
from ptmpi.model.conversion import as_model, is_model
from ptmpi.model.model import Model
from ptmpi.signatures import signature_of

OPTION = re.compile(r"(?:--)?([A-Za-z_][\w-]*)=(.*)", re.DOTALL)
DEFINES_PROBLEM = re.compile(rb"^\s*problem\s*=", re.MULTILINE)


def load_model(target: str, args: Sequence[str], seed: int | None = None) -> Model:
    """`target` is a file or module that defines `model`, or a bumps script with a `problem`.

    `seed` goes to NumPy's global generator, as in bumps, so that data which the script simulates
    are the same on every rank and at every resume.
    """
    with _as_script(target, args), _seeded(seed):
        is_file = Path(target).is_file() or target.endswith(".py") or "/" in target
        names = vars(_run_file(Path(target)) if is_file else _import(target))
        # Scripts for bumps and refnx often use the name `model` for one part of the problem.
        for name in ("problem", "objective"):
            if is_model(names.get(name)) and not isinstance(names.get("model"), Model):
                return as_model(names[name])
        if "model" not in names:
            raise InputError(f"{target} defines no `model`: end it with model = ptmpi.Model(...)")
        source = names["model"]
        if callable(source) and not is_model(source):
            return as_model(_call(source, target, args))
        if args and not _reads_arguments(names):
            raise InputError(f"{target} takes no arguments, but was given: {' '.join(args)}")
        return as_model(source)


@contextmanager
def _as_script(target: str, args: Sequence[str]) -> Iterator[None]:
    saved, sys.argv = sys.argv, [target, *args]
    try:
        yield
    except InputError, ModelError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{target} could not open a file: {error}") from error
    except FAILURES as error:
        raise ModelError(f"loading {target} raised {type(error).__name__} ({error})") from error
    finally:
        sys.argv = saved


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    state = np.random.get_state()  # noqa: NPY002
    if seed is not None:
        np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"no model file {path}")
    path = path.resolve()
    source = path.read_bytes()
    module = ModuleType("ptmpi_user_model")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(path.parent))
    # bumps runs a script in its own folder, so that it finds its data.
    for_bumps = DEFINES_PROBLEM.search(source) and not re.search(rb"(from|import) +ptmpi", source)
    with chdir(path.parent if for_bumps else Path.cwd()):
        exec(compile(source, path, "exec"), vars(module))
    return module


def _import(name: str) -> ModuleType:
    sys.path.append(str(Path.cwd()))
    missing = InputError(f"no model file or module {name!r}")
    if not all(part.isidentifier() for part in name.split(".")):
        raise missing
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from None
        raise


def _reads_arguments(names: dict[str, Any]) -> bool:
    path = Path(names["__file__"])
    return bool(re.search(rb"argv|parse_(known_)?args", path.read_bytes()))


def _call(function: Callable[..., object], target: str, args: Sequence[str]) -> object:
    """The words key=value, or --key value, become keywords. Every value stays a string."""
    signature = signature_of(function)
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    takes_any_word = (
        inspect.Parameter.VAR_POSITIONAL in kinds and inspect.Parameter.VAR_KEYWORD not in kinds
    )
    positional, keywords = [], {}
    words = iter(args)
    for word in words:
        if word.startswith("--") and word[2:].replace("-", "_") in signature.parameters:
            word += f"={next(words, '')}"
        option = OPTION.fullmatch(word)
        key = option[1].replace("-", "_") if option else ""
        if option and (key in signature.parameters or not (takes_any_word or os.path.exists(word))):
            keywords[key] = option[2]
        else:
            positional.append(word)
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        usage = " ".join(map(_usage, signature.parameters.values())) or "no arguments"
        raise InputError(f"{target} takes {usage}: {error}") from None
    return function(*positional, **keywords)


def _usage(parameter: inspect.Parameter) -> str:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return f"[{parameter.name.upper()} ...]"
    if parameter.default is parameter.empty:
        return parameter.name.upper()
    return f"[{parameter.name}={parameter.default or '...'}]"
