"""Refine a transport map by regressing its log density on the log posterior's values.

The positions of n draws fix a coefficient to 1 / sqrt(n), and share any bias of the chains. Values
fix it exactly where the map can be right, and show the true width from draws that are too narrow.
The two are combined by their precisions, so values count for little under a map that cannot match
them. The fit is by damped Gauss-Newton steps, with a Student-t loss.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ptmpi.arrays import Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.marginals import SCORES, SPACING, to_values
from ptmpi.density.pursuit import FeatureTable, with_new_terms
from ptmpi.density.structure import SIGNIFICANT, is_clearly_above_chance
from ptmpi.density.transport import Standardised, TransportMap
from ptmpi.space import Space

LEAST_NOISE = 0.1  # nats; a closer fit gains nothing, and the knots' own steps are about as large
DOF = 3.0  # of the loss, so that holes and stray modes do not decide the fit
POINTS_PER_TERM = 2.5
LEAST_GAIN = 0.06  # in the loss of each point, for which another step is taken
STEP_LENGTHS = (1.0, 0.4, 0.1)
DAMPING = 0.03  # of the curvature
LOWEST = -1e6  # log density, at points that a map all but rules out
HINGES = np.arange(-7, 8)  # the knots, counted from the middle, at which a marginal may bend
COARSE = 3  # shapes, which show whether a marginal needs reshaping
SHAPE_PRECISION = 200.0  # added to a shape's curvature, which damps one that few points reach


def _shapes() -> Floats:
    """Shifts of the normal scores, (knots, shapes), that change neither location nor scale.

    Their bends are sine waves, the smoothest first, since one hinge alone makes the density jump.
    """
    count = len(HINGES) + 1
    waves = np.sin(np.pi / count * np.outer(range(1, count), range(1, count))) * np.sqrt(2 / count)
    hinges = np.abs(SCORES[:, None] - SPACING * HINGES) @ waves
    roots, lines = np.exp(-(SCORES[:, None] ** 2) / 8), np.vander(SCORES, 2)
    return np.asarray(hinges - lines @ np.linalg.lstsq(lines * roots, hinges * roots)[0])


SHAPES = _shapes()
# Shifting scores z by h(z) adds z h - h' to the log density. Within a segment h = a + b z.
_RISES = np.diff(SHAPES, axis=0) / SPACING
_STARTS = SHAPES[:-1] - _RISES * SCORES[:-1, None]


@dataclass(frozen=True)
class _Data:
    coordinates: tuple[Floats, Floats]  # as from `TransportMap.coordinates`
    values: Floats  # of the unnormalised log posterior
    draws: Floats  # the independent draws that each point's position counts as
    features: FeatureTable
    space: Space


@dataclass(frozen=True)
class Fit:
    """A map, and how it meets the data."""

    transport: TransportMap
    data: _Data

    @cached_property
    def _seen(self) -> Standardised:
        curved = self.data.features.values[self.transport.curved_features].T
        return self.transport.standardise(*self.data.coordinates, curved, self.transport.knots)

    @cached_property
    def _log_density(self) -> Floats:
        return np.maximum(self._seen.log_density, LOWEST)

    @cached_property
    def _errors(self) -> Floats:
        errors = self.data.values - self._log_density
        return np.asarray(errors - np.median(errors))

    @cached_property
    def _noise(self) -> float:
        """The errors' standard deviation, were they normal."""
        return max(1.5 * float(np.median(np.abs(self._errors))), LEAST_NOISE)

    def _loss(self, noise: float) -> float:
        of_values = (DOF + 1) / 2 * np.log1p(np.square(self._errors / noise) / DOF).sum()
        return float(of_values - self.data.draws @ self._log_density)

    @property
    def loss(self) -> float:
        """Comparable between maps on one sample, with Akaike's penalty doubled."""
        points = len(self._errors)
        terms = min(
            len(self.transport.slots), points / POINTS_PER_TERM
        )  # more were not fitted here
        return float(self._loss(self._noise) + points * np.log(self._noise) + 2 * terms)

    @property
    def misfit(self) -> float:
        """The root-mean-square error of the log density over the posterior, in nats."""
        errors = self._errors - np.average(self._errors, weights=self.data.draws)
        return float(np.sqrt(np.average(np.minimum(errors**2, 25), weights=self.data.draws)))

    @cached_property
    def _segments(self) -> tuple[Floats, Ints]:
        """The scores, (dim, n), and the segment of the knots that each is in."""
        scores = np.clip(self._seen.scores.T, -30, 30)
        return scores, np.clip((scores - SCORES[0]) / SPACING, 0, len(SCORES) - 2).astype(np.int64)

    def _by_slot(self) -> Floats:
        """The log density's derivatives by the locations and the log scales, (2 dim, n)."""
        (scores, segment), seen = self._segments, self._seen
        slopes = np.diff(self.transport.knots, axis=1) / SPACING
        bends, rows = np.gradient(np.log(slopes), SPACING, axis=1), np.arange(len(slopes))[:, None]
        pull = (scores + (np.abs(scores) < SCORES[-1]) * bends[rows, segment]) / slopes[
            rows, segment
        ]
        return np.vstack([pull * np.exp(-seen.log_scale.T), pull * seen.residuals.T - 1])

    def _by_shape(self, columns: int | slice, count: int) -> Floats:
        """Those by the first `count` shapes of some columns, (count, ..., n)."""
        scores, segment = self._segments[0][columns], self._segments[1][columns]
        starts, rises = (each.T[:count].take(segment, axis=1) for each in (_STARTS, _RISES))
        return np.asarray(scores * starts + (scores**2 - 1) * rises)

    def _shapes_needed(self, push: Floats, precision: Floats, room: int) -> Ints:
        """How many each marginal gets: none, unless the values show that its shape is wrong.

        Among many marginals each one's error is hidden by the others', so they count together too.
        """
        coarse = self._by_shape(slice(None), COARSE)
        gains = np.square(coarse @ push) / (coarse**2 @ precision)
        wrong = (gains > SIGNIFICANT).any(axis=0)
        wrong |= is_clearly_above_chance(
            gains.sum(axis=0) @ ~wrong, np.array(COARSE * (~wrong).sum())
        )
        return np.asarray(wrong * int(np.clip(room / 2 / (wrong.sum() + 1), COARSE, len(HINGES))))

    def improved(self, reshape: bool) -> Fit | None:
        """After one Gauss-Newton step, if any lowers the loss."""
        data, by_slot, dim = self.data, self._by_slot(), self.data.space.dim
        of_values = (DOF + 1) / (DOF * self._noise**2 + self._errors**2)
        errors = self._errors - of_values @ self._errors / of_values.sum()
        push, precision = of_values * errors + data.draws, of_values + data.draws
        most = int(len(push) / POINTS_PER_TERM) - 2 * dim
        old = with_new_terms(
            self.transport, self._seen.scores, data.features, by_slot, push, precision, most
        )
        shapes = (
            self._shapes_needed(push - data.draws, precision, most)
            if reshape
            else np.zeros(dim, int)
        )
        # Terms that outnumber the points keep their values.
        terms = [
            np.flatnonzero((old.slots % dim == k) & (len(old.slots) <= most)) for k in range(dim)
        ]
        blocks = (
            np.vstack(
                [
                    by_slot[k::dim],
                    by_slot[old.slots[own]] * data.features.values[old.features[own]],
                    self._by_shape(k, shapes[k]),
                ]
            )
            for k, own in enumerate(terms)
        )
        intercepts, coefficients = np.zeros(2 * dim), np.zeros(len(old.slots))
        shifts = np.zeros(old.knots.shape)
        for k, step in enumerate(_solve(blocks, shapes, of_values, data.draws, push)):
            intercepts[k::dim], coefficients[terms[k]], shape = np.split(
                step, [2, 2 + len(terms[k])]
            )
            shifts[k] = SHAPES[:, : len(shape)] @ shape
        return self._along(old, intercepts, coefficients, shifts)

    def _along(
        self, old: TransportMap, intercepts: Floats, coefficients: Floats, shifts: Floats
    ) -> Fit | None:
        # The knots must keep their order.
        shifts = shifts / np.maximum(
            1, -np.diff(shifts).min(axis=1, keepdims=True) / (0.7 * SPACING)
        )
        for length in STEP_LENGTHS:
            new = replace(
                old,
                coefficients=old.coefficients + length * coefficients,
                intercepts=old.intercepts + length * intercepts,
                knots=to_values((SCORES + length * shifts).T, old.knots).T,
            )
            if (trial := Fit(new, self.data))._loss(self._noise) < self._loss(self._noise):
                return trial
        return None

    def refined(self, steps: int) -> Fit:
        """The marginals are reshaped last, or they would absorb the errors of the other terms."""
        fit, points, reshape = self, len(self._errors), False
        for step in range(steps if points > 2 * POINTS_PER_TERM * self.data.space.dim else 0):
            is_last_of_several = 0 < step == steps - 1
            old, fit = fit, fit.improved(reshape or is_last_of_several) or fit
            if old._loss(old._noise) - fit._loss(old._noise) < LEAST_GAIN * points:
                if reshape or fit._noise == LEAST_NOISE:
                    break
                reshape = True
        return fit

    @staticmethod
    def of(transport: TransportMap, sample: WeightedSample, beta: float, space: Space) -> Fit:
        """For the posterior at `beta`."""
        offsets = space.wrap(sample.latent - transport.frame.centre)
        coordinates, features = transport.coordinates(offsets), FeatureTable.of(transport, offsets)
        values = beta * sample.log_likelihood + space.log_prior(sample.latent)
        draws = sample.with_total(sample.count).weights
        return Fit(transport, _Data(coordinates, values, draws, features, space))


def _solve(
    blocks: Iterator[Floats], shapes: Ints, of_values: Floats, draws: Floats, push: Floats
) -> list[Floats]:
    """The step, by conjugate gradients, for blocks (k, n) that end in so many `shapes`.

    Each block holds one parameter's derivatives, and those of two parameters are nearly orthogonal.
    So whitening each by itself leaves few iterations to do, however many terms there are.
    """
    whiteners, whitened, slopes, precision = [], [], [], of_values + draws
    for block, count in zip(blocks, shapes, strict=True):
        gram = (block * precision) @ block.T
        is_shape = np.arange(len(gram)) >= len(gram) - count
        gram += np.diag(SHAPE_PRECISION * is_shape)
        sizes = np.sqrt(gram.diagonal()) + 1e-150
        values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
        whiteners.append((vectors / np.sqrt(np.maximum(values, 0) + 1e-11)).T / sizes)
        whitened.append((whiteners[-1] @ block).astype(np.float32))
        # Positions would cut off the tails that they lack, at no cost in the values.
        slopes.append(whiteners[-1] @ (block @ push - is_shape * (block @ draws)))
    rows = np.vstack(whitened)

    def curvature(step: Floats) -> Floats:
        change = step.astype(np.float32) @ rows
        # The values are known only up to a constant.
        change = precision * change - of_values * (of_values @ change / of_values.sum())
        return np.asarray(rows @ change.astype(np.float32) + DAMPING * step)

    operator = LinearOperator((len(rows), len(rows)), curvature, dtype=np.float64)
    step = cg(operator, np.concatenate(slopes), rtol=0.02, maxiter=25)[0]
    parts = np.split(step, np.cumsum([len(each) for each in whiteners])[:-1])
    return [part @ whitener for part, whitener in zip(parts, whiteners, strict=True)]
