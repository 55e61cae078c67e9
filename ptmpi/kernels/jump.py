"""A user's own Metropolis-Hastings proposal, in the user's coordinates."""

import random as stdlib_random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.model import Model
from ptmpi.model.calls import FAILURES
from ptmpi.rng import TileRandom
from ptmpi.signatures import signature_of


class Jump:
    """A proposal `function(x, step, beta) -> (x_new, log_hastings)`, for `moves=[...]`.

    `x` holds the free parameters, and `log_hastings` is log q(x | x_new) - log q(x_new | x).
    The function may draw from `numpy.random` or `random`, which are seeded for each call, or take
    a keyword `rng`, a NumPy generator. Proposals outside the priors' ranges are refused.
    """

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        if not callable(function):
            raise InputError(f"a jump must be a function, not {type(function).__name__}")
        self.function = function
        self.name = str(name or getattr(function, "__name__", "jump"))

    def __repr__(self) -> str:
        return f"Jump({self.name})"


@contextmanager
def _global_generators_restored() -> Iterator[None]:
    of_numpy, of_python = np.random.get_state(), stdlib_random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(of_numpy)  # noqa: NPY002
        stdlib_random.setstate(of_python)


def _takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in signature_of(function).parameters
    except ValueError:  # compiled functions may have no signature
        return False


class JumpKernel(Kernel):
    """A `Jump` joined to the model whose coordinates it uses."""

    def __init__(self, jump: Jump, model: Model) -> None:
        if not model.invertible:
            raise InputError("jumps cannot be used with a discrete prior or a unit-cube transform")
        self.function, self.name, self.model = jump.function, jump.name, model
        self.takes_rng = _takes_rng(jump.function)
        self.low, self.high = np.array([(each.low, each.high) for each in model.parameters]).T

    def _error(self, event: str, point: Floats) -> ModelError:
        return ModelError(f"the jump {self.name} {event} at {self.model.signature.describe(point)}")

    def _call(self, point: Floats, step: int, beta: float, seed: int) -> tuple[Floats, float]:
        np.random.seed(divmod(seed, 2**32))  # noqa: NPY002
        stdlib_random.seed(2**64 + seed)  # both are Mersenne twisters, and must differ
        keywords = {"rng": np.random.default_rng(seed)} if self.takes_rng else {}
        try:
            returned = self.function(point.copy(), step, beta, **keywords)
        except FAILURES as error:
            raise self._error(f"raised {type(error).__name__} ({error})", point) from error
        try:
            new, log_hastings = returned
            return np.array(new, float).reshape(point.shape), np.array(log_hastings, float).item()
        except TypeError, ValueError:
            wanted = f"({len(point)} new values, log_hastings)"
            raise self._error(f"did not return {wanted}", point) from None

    def _refuse_nan(self, old: Floats, new: Floats, log_hastings: Floats, inside: Bools) -> None:
        broken = np.isnan(new).any(axis=1) | (inside & ~(log_hastings < np.inf))
        if broken.any():
            raise self._error("returned NaN, or a log_hastings of +inf,", old[broken][0])

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        model, own = self.model, (slice(None), context.own)
        seeds = random.integers(2**53)[own]
        points = context.points[own].reshape(-1, model.dim)
        # Users' jumps are promised a beta of at most 1, though the outward push goes colder.
        betas = np.minimum(context.betas, 1).repeat(seeds.shape[1])
        with _global_generators_restored():
            answers = [
                self._call(point, context.step, beta, int(seed))
                for point, beta, seed in zip(points, betas.tolist(), seeds.flat, strict=True)
            ]
        new, log_hastings = map(np.array, zip(*answers, strict=True))
        # Angles too: wrapping one would change the proposal's density behind the user's back.
        inside = ((self.low <= new) & (new <= self.high)).all(axis=1)
        self._refuse_nan(points, new, log_hastings, inside)

        old = context.latent[own].reshape(-1, model.dim)
        moved = model.to_latent(np.where(inside[:, None], new, points))
        inside &= np.isfinite(moved).all(axis=1)
        moved = np.where(inside[:, None], context.space.wrap(np.nan_to_num(moved)), old)
        with np.errstate(invalid="ignore"):  # a prior's density may be 0 or infinite on its bound
            ratio = log_hastings + model.log_jacobian(old) - model.log_jacobian(moved)
        latent, log_ratio = context.latent.copy(), np.full(context.latent.shape[:2], -np.inf)
        latent[own] = moved.reshape(*seeds.shape, -1)
        log_ratio[own] = np.where(inside & np.isfinite(ratio), ratio, -np.inf).reshape(seeds.shape)
        return Proposal(latent, log_ratio)
