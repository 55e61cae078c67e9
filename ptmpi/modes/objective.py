"""The log posterior that the mode search maximises, and the mixture of its known modes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.mixture import Mixture
from ptmpi.density.transport import TransportMap
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.walkers import Walkers

LEAST_RIPPLE = 0.02  # nats; smaller bumps are rounding
NOISE_PROBES, STEP_PROBES = 16, 3  # states at which noise, and the lack of a slope, are tested
NOISE_MARGIN = 6  # times the median change under noise, which hardly any bump of noise exceeds
SLOPE_NUDGE = 1e-7  # latent; a step of the likelihood is not this close on both sides of a point
INSIDE = 3.0  # standard deviations of chi-squared, within which a point is in a known component
FAR_VALUES = np.array([-1.6, -0.5, 0.5, 1.6])  # latent


@dataclass(frozen=True)
class Objective:
    space: Space
    log_likelihood: Callable[[Floats], Floats]  # of (n, dim) latent points
    canonical: Callable[[Floats], Floats]  # wraps angles and sorts symmetric components
    known: Mixture  # the components that can be trusted to describe their modes
    level: float = 0.0  # the usual log ratio of the unnormalised posterior to them
    ripple: float = LEAST_RIPPLE  # nats that a bump must stand out by, to count as a peak
    stepwise: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # columns
    gradient: Callable[[Floats], Floats] | None = None  # of `log_likelihood`, if it is known
    to_beat: float = -np.inf  # the height of a mode that is known, though not to this search
    maps: tuple[TransportMap, ...] = ()  # of the known modes
    # Whether the proposal often draws points such as these, and matches their log posterior
    is_proposed: Callable[[Floats, Floats], Bools] = lambda _, values: np.zeros(len(values), bool)

    def with_noise_at(self, latent: Floats) -> Objective:
        """With a ripple that the likelihood's numerical noise at these points cannot make."""
        latent = latent[:NOISE_PROBES]
        steps = 1e-5 * self.known.widths[self.known.nearest(latent, self.space)].min(axis=1)
        with np.errstate(invalid="ignore"):
            changes = np.abs(self.at(latent + steps[:, None]) - self.at(latent))
        noise = float(np.median(np.nan_to_num(changes, posinf=0))) * POLICY.noise_floor
        return replace(self, ripple=max(LEAST_RIPPLE, NOISE_MARGIN * noise))

    def with_steps_at(self, states: Walkers, discrete: Bools) -> Objective:
        """With the parameters in which the likelihood has steps and no slope at these states."""
        space, first = self.space, states[:STEP_PROBES]
        widths = self.known.widths[self.known.nearest(first.latent, space)]
        nudged = self.at(first.latent[:, None] + 1e-3 * widths[:, None] * np.eye(space.dim))
        flat = (nudged == first.log_likelihood[:, None]).sum(axis=0) > STEP_PROBES / 2
        # One that has no effect at all here may be smooth elsewhere, as under another model.
        chosen = np.eye(space.dim, dtype=bool)[flat, None]
        far = self.at(np.where(chosen, FAR_VALUES[:, None], first.latent[:, None, None]))
        flat[flat] = (far != first.log_likelihood[:, None, None]).any(axis=(0, 2))
        stepwise = np.flatnonzero((flat | discrete) & POLICY.coordinate_ascent)
        return replace(self, stepwise=stepwise)

    def with_slopes_at(self, latent: Floats) -> Objective:
        """Walkers on a plateau see no slope, though a peak at one of these points may have one."""
        steps = SLOPE_NUDGE * np.eye(self.space.dim)[self.stepwise]
        sides = self.at(latent[:, None] + np.array([steps, -steps])[:, None])
        sloped = (sides != self.at(latent)[:, None]).all(axis=0).any(axis=0)
        return replace(self, stepwise=self.stepwise[~sloped])

    @cached_property
    def smooth(self) -> Ints:
        return np.setdiff1d(np.arange(self.space.dim), self.stepwise)

    @property
    def links(self) -> Floats:
        """For each parameter, the others that it bends or scales."""
        return np.max(
            [np.zeros(self.space.dim), *(each.curved_links for each in self.maps)], axis=0
        )

    def at(self, latent: Floats) -> Floats:
        """The log-likelihood of points with any leading shape."""
        rows = self.canonical(latent.reshape(-1, self.space.dim))
        return self.log_likelihood(rows).reshape(latent.shape[:-1])

    def __call__(self, latent: Floats) -> Floats:
        """Their unnormalised log posterior."""
        return self.at(latent) + self.space.log_prior(latent)

    def slopes(self, latent: Floats) -> Floats:
        """The gradient of the log posterior at (n, dim) points; NaN where it is zero."""
        assert self.gradient
        rows, slopes = self.canonical(latent), np.empty(latent.shape)
        # Sorting components only exchanges values, so their ranks tell where each one went.
        before, after = (
            np.argsort(each, kind="stable") for each in (self.space.wrap(latent), rows)
        )
        np.put_along_axis(slopes, before, np.take_along_axis(self.gradient(rows), after, 1), 1)
        return slopes + self.space.prior_gradient(latent)

    @cached_property
    def at_known_means(self) -> Floats:
        """A mean that lies off a curved ridge counts as high as the ridge."""
        predicted = self.known.log_density(self.known.means, self.space) + self.level
        return np.maximum(self(self.known.means), predicted - self.space.dim / 2)

    @property
    def highest(self) -> float:
        """The top of all the modes that are known."""
        return float(max(self.at_known_means.max(), self.to_beat))

    def nearest_roots(self, latent: Floats) -> Floats:
        """Those of the known component that is nearest to each point, (n, dim, dim)."""
        return self.known.roots[self.known.nearest(latent, self.space)]

    def is_underrated(self, latent: Floats, values: Floats) -> Bools:
        predicted = self.known.log_density(self.canonical(latent), self.space) + self.level
        return values > predicted + POLICY.underrated

    def is_known(self, latent: Floats) -> Bools:
        return self.known.holds(self.canonical(latent), self.space, INSIDE)
