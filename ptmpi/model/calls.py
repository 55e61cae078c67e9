"""Call the user's functions on batches of points, and say where they went wrong."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from traceback import walk_tb
from typing import Any

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError, ModelError

Function = Callable[[Any], Any]  # of an array of parameters, or of a dict if `by_name`
# sys.exit() in a likelihood must not end one rank quietly and leave the others waiting.
FAILURES = (Exception, SystemExit)
LARGEST = 2.0**53  # of a log density: beyond it, floats are more than a nat apart
_NAN_ADVICE = ". Mend it, or count that as zero likelihood with nan_is_zero (--nan-is-zero)"


@dataclass(frozen=True)
class Signature:
    """What the user's functions take: every parameter in its declared place, fixed ones too."""

    order: tuple[str, ...]
    fixed: Mapping[str, float]
    vectorized: bool
    by_name: bool = False

    @cached_property
    def free(self) -> tuple[str, ...]:
        return tuple(name for name in self.order if name not in self.fixed)

    @cached_property
    def _template(self) -> Floats:
        return np.array([self.fixed.get(name, np.nan) for name in self.order])

    @cached_property
    def is_free(self) -> Bools:
        return np.asarray(np.isnan(self._template))

    def arguments(self, points: Floats) -> Floats:
        """A fresh array, (n, parameters), which the function may edit."""
        if not self.fixed:
            return np.array(points, dtype=float, order="C")
        rows = np.tile(self._template, (len(points), 1))
        rows[:, self.is_free] = points
        return rows

    def presented(self, arguments: Floats) -> Any:
        """One row of `arguments`, or a batch of them, in the form that the functions take."""
        return dict(zip(self.order, arguments.T.copy(), strict=True)) if self.by_name else arguments

    def describe(self, point: Floats) -> str:
        return ", ".join(f"{n}={x!r}" for n, x in zip(self.free, point.tolist(), strict=True))


class Supervisor:
    """Stands between a model and the user's functions. A job puts its own in place."""

    def watch(self, function: Function) -> Function:
        """Wraps each single call."""
        return function

    def evaluate(self, function: UserFunction, points: Floats, nan_is_zero: bool) -> Floats:
        """A log density at (n, dim) points, shaped like `function.blank(n)`."""
        return function(points, nan_is_zero)


_UNSUPERVISED = Supervisor()
_supervisor = ContextVar("supervisor", default=_UNSUPERVISED)


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    token = _supervisor.set(supervisor)
    try:
        yield
    finally:
        _supervisor.reset(token)


class UndefinedError(Exception):
    """An adapter raises this from an exception that counts as a NaN. Not for vectorised calls."""


class WrongReturnError(Exception):
    """Its text completes "the function returned ..."."""


@dataclass(frozen=True)
class UserFunction:
    function: Function
    role: str  # for messages, such as "the log-likelihood"
    signature: Signature
    kinds: str = "fiu"  # the NumPy kinds that it may return
    dimensionless: bool = True  # if not, a quantity with dimensions gives its value in its own unit

    def __post_init__(self) -> None:
        require_function(self.role, self.function)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of what it gives for one point."""
        return ()

    def blank(self, *count: int) -> Floats:
        """What it would give for so many points of zero density."""
        rows = np.full((*count, *self.shape), np.nan)
        self.values_in(rows)[...] = -np.inf
        return rows

    def values_in(self, rows: Floats) -> Floats:
        """A view of the values, without what else a likelihood gives."""
        return rows[..., 0] if self.shape else rows

    def __call__(self, points: Floats, nan_is_zero: bool = False) -> Floats:
        """(n, dim) -> (n, *shape)"""
        if not len(points):
            return self.blank(0)
        if self.signature.vectorized:
            return self._together(points)
        return self._singly(points, nan_is_zero)

    def log_density(self, points: Floats, *, nan_is_zero: bool) -> tuple[Floats, int]:
        """Values that are finite or -inf, and how many NaNs became -inf."""
        rows = _supervisor.get().evaluate(self, points, nan_is_zero)
        if ((values := self.values_in(rows)) < LARGEST).all():
            return rows, 0
        huge, undefined = values >= LARGEST, np.isnan(values)
        if huge.any():
            advice = ", which is too large for a logarithm: check its sign, and take the log"
            raise self._error(f"returned {values[huge][0]:+g}", points[huge][0], advice)
        if not nan_is_zero:
            raise self._error("returned NaN", points[undefined][0], _NAN_ADVICE)
        values[undefined] = -np.inf
        return rows, int(undefined.sum())

    @property
    def _watched(self) -> Function:
        function, presented = self.function, self.signature.presented
        return _supervisor.get().watch(
            (lambda rows: function(presented(rows))) if self.signature.by_name else function
        )

    def _singly(self, points: Floats, nan_is_zero: bool) -> Floats:
        function = self._watched
        usual = () if self.shape else float if "f" in self.kinds else (bool, np.bool_)
        values: list[Any] = []
        try:
            for row in self.signature.arguments(points):
                try:
                    value = function(row)
                except UndefinedError:
                    if not nan_is_zero:
                        raise
                    value = np.nan
                values.append(value if isinstance(value, usual) else self._read(value, ()))
        except WrongReturnError as wrong:
            raise self._error(f"returned {wrong}", points[len(values)]) from None
        except UndefinedError as undefined:
            cause = undefined.__cause__ or undefined
            raise self._error(_raised(cause), points[len(values)], _NAN_ADVICE) from cause
        except FAILURES as error:
            raise self._error(_raised(error), points[len(values)], self._form(error)) from error
        return np.array(values, dtype=float)

    def _together(self, points: Floats) -> Floats:
        try:
            returned = self._watched(self.signature.arguments(points))
        except FAILURES as error:
            raise self._blame(points, error) from error
        try:
            return self._read(returned, (len(points),))
        except WrongReturnError as wrong:
            raise self._error(f"returned {wrong}", points[0]) from None

    def _blame(self, points: Floats, error: BaseException) -> ModelError:
        """Find the row of a failed batch that fails alone."""
        for point in points:
            try:
                self._watched(self.signature.arguments(point[None]))
            except FAILURES as alone:
                if type(alone) is type(error):
                    return self._error(_raised(alone), point, self._form(alone))
        return self._error(
            f"{_raised(error)} on a batch of {len(points)} points starting", points[0]
        )

    def _read(self, returned: Any, batch: tuple[int, ...]) -> Floats:
        """What one call returned, for one point or for a `batch` of (n,)."""
        values = read_array(returned, self.kinds, self.dimensionless)
        if values.shape == batch or (values.size == 1 and batch in ((), (1,))):
            return values.reshape(batch)
        if not batch:
            raise WrongReturnError(f"shape {values.shape} in place of one value")
        raise WrongReturnError(
            f"shape {values.shape} for {batch[0]} points, where vectorized=True "
            f"needs shape {batch},"
        )

    def _form(self, error: BaseException) -> str:
        """Advice for a function that seems to expect its parameters in another form."""
        codes = [frame.f_code for frame, _ in walk_tb(error.__traceback__)]
        own = getattr(self.function, "__code__", None)
        is_deeper = own is None or own in codes[:-1]  # as it always is under an adapter
        if is_deeper or not isinstance(error, IndexError | KeyError | TypeError):
            return ""
        if self.signature.by_name:
            return ". With by_name=True, its one argument is a dict"
        return ". Its one argument is an array ordered like the priors, or a dict with by_name=True"

    def _error(self, event: str, point: Floats, advice: str = "") -> ModelError:
        return ModelError(f"{self.role} {event} at {self.signature.describe(point)}{advice}")


def require_function(role: str, function: object) -> None:
    if not callable(function):
        raise InputError(f"{role} must be a function, not {type(function).__name__}")


def read_array(returned: Any, kinds: str, dimensionless: bool) -> Floats:
    """A copy as floats. The arguments are those of `UserFunction`."""
    wanted = "a number" if "f" in kinds else "True or False"
    if (unit := unit_of(returned)) is not None and "f" in kinds:
        try:
            returned = returned.to("")  # applies a leftover scale, such as km/m
        except TypeError, ValueError:
            if dimensionless:
                raise WrongReturnError(f"a quantity in {unit} in place of {wanted}") from None
    try:
        values = np.asanyarray(returned)
    except TypeError, ValueError:
        values = np.array(None)
    if values.dtype.kind not in kinds:
        found = getattr(returned, "dtype", type(returned).__name__)
        raise WrongReturnError(f"{found} in place of {wanted}")
    if hasattr(values, "mask"):
        values = np.ma.filled(values.astype(float), np.nan)
    return np.array(values, dtype=float)


def unit_of(value: object) -> Any:
    """The unit of an astropy or pint quantity; None for anything else."""
    return getattr(value, "unit", getattr(value, "units", None)) if hasattr(value, "to") else None


def _raised(error: BaseException) -> str:
    return f"raised {type(error).__name__} ({error})"
