"""Split and merge components. Each choice is judged on points that the fit has not seen."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.mixture.density import Mixture, combine
from ptmpi.mixture.fitting import (
    Sample,
    fewest_points,
    fit_tails,
    improve,
    log_fit,
    maximise,
    responsibilities,
    supports,
    widened,
)
from ptmpi.space import Space

# A component slows every step, so it must gain this many nats a point over the whole sample.
WORTHWHILE_GAIN = 0.003
ENOUGH_TO_SPLIT = 3000  # points
MERGES_TRIED = 3
ROOM_FOR_PEAKS = 4  # times the usual limit on components


def _two_groups(values: Floats, weights: Floats) -> Bools:
    """Cut a line of values where the variance between the two sides is greatest."""
    order = np.argsort(values)
    mass = np.cumsum(weights[order])[:-1] / weights.sum()
    moment = np.cumsum((weights * (values - np.average(values, weights=weights)))[order])[:-1]
    return np.asarray(values > values[order[np.argmax(moment**2 / (mass * (1 - mass) + 1e-3))]])


def _is_gap(line: Floats, side: Bools, sample: Sample) -> bool:
    """Whether a cut runs through empty space, with both populations on either side of it."""
    quarters = np.array([s & h for s in (side, ~side) for h in (sample.half, ~sample.half)])
    counts = supports(quarters * sample.weights)
    width = (line[side].min() - line[~side].max()) / (line.std() + 1e-300)
    return bool(counts.min() >= 3 and width > 0.1 and width * counts.sum() > 25)


def _candidate_lines(parent: Mixture, sample: Sample, space: Space) -> list[Floats]:
    """The long axis, the skew, the flattest direction and parameter, and the radius."""
    weights = sample.weights / sample.weights.sum()
    whitened = parent.whiten(sample.latent, space)[0]
    offsets = space.wrap(sample.latent - parent.means[0])
    radii = np.square(whitened).sum(axis=1)
    rank = np.argsort(np.argsort(radii)) / len(radii) - 0.5  # the radius, safe from outliers
    directions = whitened / np.sqrt(radii[:, None] + 1e-12)
    centred = offsets - weights @ offsets
    flatness = (weights @ np.abs(centred)) ** 2 / (weights @ centred**2 + 1e-300)
    return [
        offsets @ np.linalg.eigh(parent.roots[0].T @ parent.roots[0])[1][:, -1],
        whitened @ ((weights * rank) @ directions),
        whitened @ np.linalg.eigh((directions.T * (weights * rank)) @ directions)[1][:, 0],
        offsets[:, np.argmax(flatness)],
        np.log(radii + 1e-12),
    ]


def _divide(parent: Mixture, sample: Sample, side: Bools, space: Space) -> Mixture:
    """Two components, one fitted to each side of a cut."""
    shares = np.array([side, ~side], dtype=np.float64)
    twins = parent.select(np.zeros(2, dtype=np.int64))
    # Start from a member of each side, or a cluster across an angle's cut would be torn in two.
    members = (shares * sample.weights).argmax(axis=1)
    twins = replace(twins, means=sample.latent[members], roots=twins.roots / 2)
    return maximise(twins, sample, shares, np.full(shares.shape, space.dim), space)


def held_out_gain(parent: Mixture, sample: Sample, side: Bools, space: Space) -> float:
    """How much better two components predict each half, from the other, than one does."""
    gain = 0.0
    for half in (sample.half, ~sample.half):
        if not half.any():
            return -np.inf
        seen, unseen = sample.select(half), sample.select(~half)
        one = improve(parent, seen, space, passes=1)
        two = improve(_divide(parent, seen, side[half], space), seen, space, passes=2)
        gain += log_fit(two, unseen, space) - log_fit(one, unseen, space)
    return gain


def _split(parent: Mixture, sample: Sample, least_gain: float, space: Space) -> Mixture:
    if supports(sample.weights[None]) < 2 * fewest_points(space.dim):
        return parent
    sample = sample.thinned(max(ENOUGH_TO_SPLIT, space.dim**2))
    cuts = []
    for line in _candidate_lines(parent, sample, space):
        side = _two_groups(line, sample.weights)
        if supports(np.array([side, ~side]) * sample.weights).min() < 4 + space.dim / 4:
            continue
        # Halving a row of peaks gains nothing until the last cut, so a true gap needs no gain.
        if _is_gap(line, side, sample):
            return _divide(parent, sample, side, space).weighing(parent.weights[0])
        if supports(np.array([side, ~side]) * sample.weights).min() >= max(
            fewest_points(space.dim), space.dim**2 / 8
        ):
            cuts.append(side)
    if not cuts or least_gain == np.inf:
        return parent
    pairs = [_divide(parent, sample, side, space) for side in cuts]
    best = int(np.argmax([log_fit(pair, sample, space) for pair in pairs]))
    if held_out_gain(parent.weighing(1), sample, cuts[best], space) < least_gain:
        return parent
    return improve(pairs[best], sample, space, passes=2).weighing(parent.weights[0])


def _owners(mixture: Mixture, sample: Sample, space: Space, rng: np.random.Generator) -> Floats:
    """A component for each point. Drawn, since the likeliest would leave sharp edges to fit."""
    terms = mixture.log_terms(mixture.squared_radii(sample.latent, space))
    return np.asarray((terms + rng.gumbel(size=terms.shape)).argmax(axis=0))


def split(
    mixture: Mixture, sample: Sample, space: Space, most: int, rng: np.random.Generator
) -> Mixture:
    owners = _owners(mixture, sample, space, rng)
    least_gain = 2 + WORTHWHILE_GAIN * sample.weights.sum()
    parts, size = [], mixture.size
    for k in np.argsort(-mixture.weights):
        part = mixture.select(np.array([k]))
        if size < ROOM_FOR_PEAKS * most:
            part = _split(
                part, sample.select(owners == k), least_gain if size < most else np.inf, space
            )
        parts.append(part)
        size += part.size - 1
    return combine(parts)


def merge(mixture: Mixture, sample: Sample, space: Space, rng: np.random.Generator) -> Mixture:
    """Drop components without points, and join overlapping pairs that are no better than one."""
    shares = responsibilities(mixture, mixture.squared_radii(sample.latent, space))
    counts = shares @ sample.weights
    kept = counts > 0.2 * np.median(sample.weights)
    overlap = (shares * sample.weights) @ shares.T / (np.minimum.outer(counts, counts) + 1e-9)
    overlap = np.triu(overlap * np.outer(kept, kept), 1)
    owners, merged = _owners(mixture, sample, space, rng), []
    for _ in range(MERGES_TRIED):
        pair = np.array(np.unravel_index(overlap.argmax(), overlap.shape))
        if overlap[tuple(pair)] < 0.1:
            break
        overlap[pair], overlap[:, pair] = 0, 0
        rows = np.isin(owners, pair)
        if not rows.any():
            continue
        both = sample.select(rows)
        one = improve(mixture.select(pair[[counts[pair].argmax()]]), both, space, passes=2)
        side = mixture.select(pair).nearest(both.latent, space) == 0
        if held_out_gain(one, both, side, space) < 1:
            kept[pair] = False
            merged.append(one.weighing(mixture.weights[pair].sum()))
    return combine([mixture.select(kept), *merged])


def refit(
    mixture: Mixture, sample: Sample, space: Space, most: int, rng: np.random.Generator
) -> Mixture:
    """Carry a mixture over to a new sample, with at most `most` components from splitting."""
    mixture = improve(mixture, sample, space, passes=2)
    if mixture.size > 1:
        mixture = merge(mixture, sample, space, rng)
    for _ in range(5):
        size, mixture = mixture.size, split(mixture, sample, space, most, rng)
        if mixture.size == size:
            break
        mixture = improve(mixture, sample, space, passes=2)
        if mixture.size < 1.3 * size:
            break
    return widened(fit_tails(mixture, sample, space), sample)
