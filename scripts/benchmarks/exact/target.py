"""The interface of a posterior with an exact answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ptmpi
from exact.tools import numbered

Array = NDArray[np.float64]
REFERENCE_DRAWS = 1_000_000


@dataclass(frozen=True)
class Target:
    """A likelihood and its priors, with the evidence and a way to draw from the posterior."""

    log_likelihood: Callable[[Array], Array]  # (n, dim) -> (n,)
    priors: dict[str, Any]
    log_z: float
    draw: Callable[[int, np.random.Generator], Array]  # exact up to the stated quadrature
    label: Callable[[Array], NDArray[np.int64]] | None = None  # each row's mode or phase
    modes: int | None = None  # the number of separate peaks, where that is beyond dispute
    truth_ess: float | None = None  # the effective size of an importance sample behind `draw`
    gradient: Callable[[Array], Array] | None = None  # of the log-likelihood, if a run may use it

    @property
    def dim(self) -> int:
        return len(self.priors)

    @property
    def box(self) -> Array:
        """The lower and upper bounds, shape (2, dim), if every prior is a pair of them."""
        return np.array(list(self.priors.values()), dtype=float).T

    def model(self) -> ptmpi.Model:
        if not (gradient := self.gradient):
            return ptmpi.Model(self.log_likelihood, self.priors, vectorized=True)

        def both(x: Array) -> tuple[Array, Array]:
            return self.log_likelihood(x), gradient(x)

        return ptmpi.Model(None, self.priors, vectorized=True, value_and_gradient=both)

    def shuffled(self) -> Target:
        """The same posterior, with its parameters in an order that hides which belong together."""
        order = np.random.default_rng(0).permutation(self.dim)
        back, priors = np.argsort(order), list(self.priors.items())
        return replace(
            self,
            log_likelihood=lambda x: self.log_likelihood(x[:, back]),
            priors=dict(priors[index] for index in order),
            draw=lambda n, rng: self.draw(n, rng)[:, order],
            label=self.label and (lambda x: self.label(x[:, back])),
        )


def in_box(
    low: Array,
    high: Array,
    log_density: Callable[[Array], Array],
    draw_uncut: Callable[[np.random.Generator, int], Array],
    mass: float | None = None,
) -> Target:
    """A normalised density under a uniform prior. Its `mass` in the box is counted if not given."""

    def inside(n: int, rng: np.random.Generator) -> Array:
        x = draw_uncut(rng, n)
        return x[np.all((x >= low) & (x <= high), axis=1)]

    def draw(n: int, rng: np.random.Generator) -> Array:
        x = inside(n, rng)
        while len(x) < n:
            x = np.vstack([x, inside(n, rng)])
        return x[:n]

    if mass is None:
        mass = len(inside(REFERENCE_DRAWS, np.random.default_rng(0))) / REFERENCE_DRAWS
    log_z = float(np.log(mass) - np.log(high - low).sum())
    return Target(log_density, numbered("x", zip(low, high, strict=True)), log_z, draw)
