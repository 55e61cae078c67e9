"""Choose a mixture's size by split and merge steps (Ueda et al. 2000), with cross-validation."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import fewest_points, fit_tails, improve, log_fit, maximise, widened
from ptmpi.density.mixture import Mixture, combine
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

POINTS_FOR_A_SPLIT = 2000  # more would cost time and change no decision
SPLITS_TRIED, MERGES_TRIED = 24, 3  # in one pass, which bounds its time
FAINT = 0.2  # of a typical weight
MOST_PASSES = 5
CLOSE_FIT = 0.1  # the variance of a log density's error, under which no split could repay its time
LEAST_OVERLAP = 0.1  # of the lighter one's mass, for a merge to be tried
# A gap has so many points in each quarter, this width in standard deviations, and a width times
# the count of points that chance would hardly leave empty.
GAP_POINTS, GAP_WIDTH, GAP_SIGNIFICANCE = 3, 0.1, 25


def _two_groups(values: Floats, weights: Floats) -> Bools:
    """Cut a line of values where the variance between the two sides is greatest (Otsu 1979)."""
    order = np.argsort(values)
    mass = np.cumsum(weights[order])[:-1] / weights.sum()
    moment = np.cumsum((weights * (values - np.average(values, weights=weights)))[order])[:-1]
    return np.asarray(values > values[order[np.argmax(moment**2 / (mass * (1 - mass) + 1e-3))]])


def _is_gap(line: Floats, side: Bools, sample: WeightedSample) -> bool:
    """Whether a cut runs through empty space, with both halves of the walkers on either side."""
    quarters = np.array([s & h for s in (side, ~side) for h in (sample.half, ~sample.half)])
    counts = sample.counts(1.0 * quarters)
    width = (line[side].min() - line[~side].max()) / (line.std() + 1e-300)
    is_wide = width > GAP_WIDTH and width * counts.sum() > GAP_SIGNIFICANCE
    return bool(counts.min() >= GAP_POINTS and is_wide)


def _candidate_lines(parent: Mixture, sample: WeightedSample, space: Space) -> list[Floats]:
    """The long axis, the skew, the flattest direction and parameter, and the radius."""
    weights = sample.weights / sample.weights.sum()
    whitened = parent.whiten(sample.latent, space)[0]
    offsets = space.wrap(sample.latent - parent.means[0])
    radii = np.square(whitened).sum(axis=1)
    rank = np.argsort(np.argsort(radii)) / len(radii)  # the radius, safe from outliers
    rank -= weights @ rank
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


def _divide(parent: Mixture, sample: WeightedSample, sides: Bools, space: Space) -> Mixture:
    """A component for one side of each cut, (..., n), and then one for each other side."""
    shares = np.vstack([sides, ~sides], dtype=np.float64)
    twins = parent.select(np.zeros(len(shares), dtype=np.int64))
    # Start from a member of each side, or a cluster across an angle's cut would be torn in two.
    members = (shares * sample.weights).argmax(axis=1)
    twins = replace(twins, means=sample.latent[members], roots=twins.roots / 2)
    return maximise(twins, sample, shares, np.full(shares.shape, space.dim), space)


def held_out_gain(
    parent: Mixture, sample: WeightedSample, side: Bools, space: Space, hopeless: float = -np.inf
) -> float:
    """Nats a point by which two components predict each half, from the other, better than one.

    The second half is left out if the first gains a `hopeless` amount.
    """
    gain = 0.0
    for half in (sample.half, ~sample.half):
        if not half.any() or half.all() or gain < hopeless:
            return -np.inf
        seen, unseen = sample[half], sample[~half]
        one = improve(parent, seen, space, passes=1)
        two = improve(_divide(parent, seen, side[half], space), seen, space, passes=2)
        gain += log_fit(two, unseen, space) - log_fit(one, unseen, space)
    return gain / float(sample.weights.sum())


def _split(parent: Mixture, sample: WeightedSample, gaps_only: bool, space: Space) -> Mixture:
    sample = sample.without_faint(FAINT)  # rejected proposals would fill the gaps
    sample, mass = sample.thinned(max(POINTS_FOR_A_SPLIT, space.dim**2)), parent.weights[0]
    cuts = []
    for line in _candidate_lines(parent, sample, space):
        side = _two_groups(line, sample.weights)
        fewest = sample.counts(1.0 * np.array([side, ~side])).min()
        # Halving a row of peaks gains nothing until the last cut, so a true gap needs no gain.
        if fewest >= 4 + space.dim / 4 and _is_gap(line, side, sample):
            return _divide(parent, sample, side, space).with_total(mass)
        if fewest >= max(fewest_points(space.dim), space.dim**2 / 8):
            cuts.append(side)
    if not cuts or gaps_only:
        return parent
    pairs = _divide(parent, sample, np.array(cuts), space)
    terms = pairs.log_terms(pairs.squared_radii(sample.latent, space)).reshape(2, len(cuts), -1)
    best = int(np.argmax(log_sum_exp(terms) @ sample.weights))
    # A light component may be the end of a ridge, so its weight counts only by its root.
    needed = 2 / sample.count + POLICY.split_gain / np.sqrt(mass)
    if held_out_gain(parent.with_total(1), sample, cuts[best], space, hopeless=0) < needed:
        return parent
    return improve(pairs.select(best + np.array([0, len(cuts)])), sample, space, 2).with_total(mass)


def _owners(shares: Floats, rng: np.random.Generator) -> Ints:
    """A component for each point. Drawn, since the likeliest would leave sharp edges to fit."""
    return np.asarray((np.cumsum(shares[:-1], axis=0) < rng.random(shares.shape[1])).sum(axis=0))


def split(
    mixture: Mixture,
    sample: WeightedSample,
    beta: float | None,
    most: int,
    space: Space,
    rng: np.random.Generator,
) -> Mixture:
    """Try to split the components that match the values at `beta` worst, or else the heaviest."""
    radii = mixture.squared_radii(sample.latent, space)
    owners = _owners(mixture.responsibilities(radii), rng)
    members = 1.0 * (owners == np.arange(mixture.size)[:, None])
    masses = members @ sample.weights + 1e-300
    misfit = np.sqrt(masses)
    if beta is not None:
        errors = beta * sample.log_likelihood + space.log_prior(sample.latent)
        errors -= np.take_along_axis(mixture.log_terms(radii), owners[None], axis=0)[0]
        errors -= (members @ (sample.weights * errors) / masses)[owners]
        variances = members @ (sample.weights * errors**2) / masses
        misfit *= np.minimum(variances, 4) * (variances > CLOSE_FIT)
    misfit[sample.counts(members) < 2 * fewest_points(space.dim)] = 0
    parts, size = {}, mixture.size
    for k in np.argsort(-misfit)[: min(SPLITS_TRIED, np.count_nonzero(misfit))]:
        if size < POLICY.room_for_peaks * most:
            parts[k] = _split(mixture.select(k[None]), sample[owners == k], size >= most, space)
            size += parts[k].size - 1
    return combine(
        [mixture.select(~np.isin(np.arange(mixture.size), list(parts))), *parts.values()]
    )


def merge(
    mixture: Mixture, sample: WeightedSample, space: Space, rng: np.random.Generator
) -> Mixture:
    """Drop components without mass, and join overlapping pairs that are no better than one."""
    shares = mixture.responsibilities_at(sample.latent, space)
    masses = shares @ sample.weights
    kept = masses > POLICY.negligible_mass / 4 * masses.sum()
    overlap = (shares * sample.weights) @ shares.T / (np.minimum.outer(masses, masses) + 1e-300)
    overlap = np.triu(overlap * np.outer(kept, kept), 1)
    owners, merged = _owners(shares, rng), []
    for _ in range(MERGES_TRIED + mixture.size // 16):
        pair = np.array(np.unravel_index(overlap.argmax(), overlap.shape))
        if overlap[tuple(pair)] < LEAST_OVERLAP:
            break
        overlap[pair], overlap[:, pair] = 0, 0
        both = sample[np.isin(owners, pair)].thinned(max(POINTS_FOR_A_SPLIT, space.dim**2))
        if not len(both):
            continue
        one = improve(mixture.select(pair[[masses[pair].argmax()]]), both, space, passes=2)
        side = mixture.select(pair).nearest(both.latent, space) == 0
        if held_out_gain(one, both, side, space) < 1 / both.count:
            kept[pair] = False
            merged.append(one.with_total(mixture.weights[pair].sum()))
    return combine([mixture.select(kept), *merged])


def fit_mixture(
    mixture: Mixture,
    sample: WeightedSample,
    beta: float | None,
    most: int,
    space: Space,
    rng: np.random.Generator,
) -> Mixture:
    """Carry a mixture over to a new sample. Past `most` components it splits only at gaps.

    A marginal has no `beta`, as the sample's values are not those of its density.
    """
    mixture = improve(mixture, sample, space, passes=2)
    if mixture.size > 1:
        mixture = merge(mixture, sample, space, rng)
    for _ in range(MOST_PASSES):
        size, mixture = mixture.size, split(mixture, sample, beta, most, space, rng)
        if mixture.size == size:
            break
        mixture = improve(mixture, sample, space, passes=2)
        if mixture.size < size + min(0.3 * size, SPLITS_TRIED / 2):
            break  # few splits were taken, so the rest can wait for the next sample
    counts = sample.counts(mixture.responsibilities_at(sample.latent, space))
    return widened(fit_tails(mixture, sample, space), counts)
