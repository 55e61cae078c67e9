"""Read what the user declared about the parameters, and refuse what makes no sense."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from reprlib import repr as _brief
from typing import Any

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import InputError
from ptmpi.model.calls import UserFunction
from ptmpi.model.distributions import from_scipy
from ptmpi.model.extent import reference_within
from ptmpi.model.flat import Flat
from ptmpi.model.joint import IndependentPriors, JointPrior
from ptmpi.model.priors import Prior, Uniform

JumpFunction = Callable[[Floats, int, float], tuple[Floats, float]]
Guess = Mapping[str, float] | Sequence[float] | Sequence[Sequence[float]] | Floats


def read_dict(keyword: str, given: Any) -> dict[str, Any]:
    if given is None or (isinstance(given, list | tuple) and not given):
        return {}
    if not isinstance(given, Mapping) or not all(key and isinstance(key, str) for key in given):
        raise InputError(f"{keyword} must be a dict with names as its keys, not {_brief(given)}")
    return dict(given)


def read_list(keyword: str, given: Any, alone: Callable[[Any], bool] | None = None) -> list[Any]:
    """None is an empty list, and an item for which `alone` holds needs no list around it."""
    if given is None:
        return []
    if alone and alone(given):
        return [given]
    if isinstance(given, str | bytes) or not np.iterable(given):
        raise InputError(f"{keyword} must be a list, not {_brief(given)}")
    return list(given)


def read_text(keyword: str, given: Any) -> str:
    if not isinstance(given, str | None):
        raise InputError(f"{keyword} must be text, not {_brief(given)}")
    return given or ""


def read_flag(keyword: str, given: Any) -> bool:
    if not isinstance(given, int | np.bool_ | None):
        raise InputError(f"{keyword} must be True or False, not {_brief(given)}")
    return bool(given)


def read_blobs(given: Any, taken: Iterable[str]) -> tuple[str, ...]:
    names, seen = read_list("blobs", given, alone=lambda name: isinstance(name, str)), set(taken)
    if isinstance(given, set | frozenset) or not all(isinstance(n, str) and n for n in names):
        raise InputError(f"blobs must be a list of names, not {_brief(given)}")
    for name in names:
        if name in seen:
            raise InputError(f"blobs names {name!r}, but a parameter or another blob has that name")
        seen.add(name)
    return tuple(map(str, names))


def read_fixed(priors: Mapping[str, Any]) -> dict[str, float]:
    if not isinstance(priors, Mapping) or not all(
        name and isinstance(name, str) for name in priors
    ):
        raise InputError("priors must be a dict from each parameter's name to its prior")
    fixed = {name: float(value) for name, value in priors.items() if isinstance(value, Real)}
    if len(fixed) == len(priors):
        raise InputError(
            "the model has no free parameter: for its evidence, give it one that the likelihood "
            "ignores, such as 'unused': (0, 1)"
        )
    for name, value in fixed.items():
        if np.isnan(value):
            raise InputError(f"{name!r} is fixed at NaN")
    return fixed


def read_priors(
    priors: Mapping[str, Any], guess: Floats, density: UserFunction | None
) -> IndependentPriors:
    """`guess` is (g, dim), and NaN where the user gave none."""
    centres = guess[0] if len(guess) else np.full(len(priors), np.nan)
    read = {
        name: _read_prior(name, source, None if np.isnan(centre) else float(centre))
        for (name, source), centre in zip(priors.items(), centres, strict=True)
    }
    joint = IndependentPriors(read)
    unbounded = [
        name for name, source in priors.items() if isinstance(source, Flat) and source == Flat()
    ]
    if density is None or not unbounded:
        return joint
    start = np.where(np.isnan(centres), joint.to_points(np.zeros((1, len(read))))[0], centres)
    for name in unbounded:
        read[name] = reference_within(density, start, list(read).index(name)) or read[name]
    return IndependentPriors(read)


def _read_prior(name: str, source: Any, guess: float | None) -> Prior:
    try:
        if isinstance(source, tuple | list | np.ndarray):
            low, high = map(float, source)
            source = Uniform(low, high)
        if isinstance(source, Flat):
            source = source.reference(guess)
        prior = source if isinstance(source, Prior) else from_scipy(source)
        low, high = map(float, prior.support()) if prior else (0, 0)
    except TypeError, ValueError, AttributeError:
        prior = None
    if prior is None:
        raise InputError(
            f"the prior of {name!r} must be (low, high), a frozen scipy.stats distribution of one "
            f"variable, ptmpi.Periodic, ptmpi.Flat or a number, not {type(source).__name__}"
        )
    if not low < high:
        raise InputError(f"the prior of {name!r}, {prior}, is empty or has invalid arguments")
    with np.errstate(all="ignore"):
        if not np.isfinite(prior.to_points(np.zeros((1, 1)))).all():
            raise InputError(
                f"the prior of {name!r}, {prior}, cannot be drawn from: "
                "use ptmpi.Flat for a flat prior without bounds"
            )
    return prior


def read_guess(guess: Guess | None, order: Sequence[str], free: Sequence[str]) -> Floats:
    """Guesses for the free parameters, (g, dim), with NaN for those left out."""
    if guess is None:
        return np.empty((0, len(free)))
    if isinstance(guess, Mapping):
        require_known("guess", guess, order)
        guess = [guess.get(name, np.nan) for name in free]
    rows = read_numbers(guess)
    if rows.ndim != 2 or rows.shape[1] not in (len(order), len(free)):
        raise InputError(f"guess needs {len(free)} values a row, but has shape {np.shape(guess)}")
    return rows if rows.shape[1] == len(free) else rows[:, [order.index(name) for name in free]]


def read_numbers(guess: Guess) -> Floats:
    try:
        return np.array(guess, dtype=float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"guess must hold numbers: {error}") from error


def guess_to_latent(guess: Floats, prior: JointPrior) -> Floats:
    if not len(guess):
        return guess
    for parameter, values in zip(prior.parameters, guess.T, strict=True):
        outside = values[(values < parameter.low) | (values > parameter.high) | np.isinf(values)]
        if len(outside) and not parameter.periodic:
            raise InputError(
                f"the guess {parameter.name} = {outside[0]:g} is outside its prior, "
                f"{parameter.prior}"
            )
    latent = prior.to_latent(
        np.where(np.isnan(guess), prior.to_points(np.zeros_like(guess)), guess)
    )
    # A guess on a bound starts just inside it.
    return np.nan_to_num(latent, posinf=4.0, neginf=-4.0)


def read_columns(
    keyword: str, groups: Iterable[Iterable[str]], order: Sequence[str], free: Sequence[str]
) -> tuple[Ints, ...]:
    """Column numbers for each group of names. Fixed parameters drop out."""
    columns = []
    for group in read_list(keyword, groups):
        if isinstance(group, str) or not np.iterable(group):
            raise InputError(f"{keyword} must be a list of lists of names, but holds {group!r}")
        require_known(keyword, listed := list(group), order)
        names = dict.fromkeys(listed)
        columns.append(np.array([free.index(name) for name in names if name in free]))
    return tuple(group for group in columns if len(group))


def require_known(keyword: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise InputError(f"{keyword} names {name!r}, which is not one of {', '.join(known)}")


def read_jump(jump: Any) -> tuple[JumpFunction, float]:
    function, weight = jump if isinstance(jump, tuple | list) and len(jump) == 2 else (jump, 1)
    if callable(function) and isinstance(weight, Real) and 0 < float(weight) < np.inf:
        return function, float(weight)
    raise InputError("each of jumps must be a function, or (function, positive weight)")
