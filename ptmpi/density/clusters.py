"""Group a mixture's components by the points that they share."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture
from ptmpi.policy import POLICY
from ptmpi.space import Space

CLAIM, SHARED_POINTS = 0.15, 3  # a border is this many points, of which both have this share


def merge_by_saddles(group: Ints, peaks: Floats, pairs: Ints, saddles: Floats) -> Ints:
    """Join groups wherever the path between them dips too little below the lower one's peak.

    This is persistence-based clustering (Chazal et al. 2013).
    """
    group = group.copy()
    # Highest saddles first, or a broad low component would join every peak that stands on it.
    for index in np.argsort(-saddles):
        first, second = (group == group[k] for k in pairs[index])
        if saddles[index] > min(peaks[first].max(), peaks[second].max()) - POLICY.mode_barrier:
            group[second] = group[first][0]
    return np.unique(group, return_inverse=True)[1]


def clusters(mixture: Mixture, sample: WeightedSample, values: Floats, space: Space) -> Ints:
    """Each component's cluster, from the sample's log posterior `values` alone.

    Draws lie equally far below a ridge on the components' borders and within them, so their mean
    values show a barrier's true depth, however the ridge curves.
    """
    shares = mixture.responsibilities_at(sample.latent, space)
    weighted = shares * sample.weights
    own = weighted @ values / (weighted.sum(axis=1) + 1e-300)
    # A broad component has a little share of every point, but that makes no border.
    claims = 1.0 * (shares > CLAIM)
    pairs = np.argwhere(np.triu(claims @ claims.T >= SHARED_POINTS, 1))
    shared = claims[pairs[:, 0]] * claims[pairs[:, 1]] * sample.weights
    return merge_by_saddles(
        np.arange(mixture.size), own, pairs, shared @ values / shared.sum(axis=1)
    )


def cluster_sample(
    mixture: Mixture, sample: WeightedSample, beta: float, space: Space
) -> tuple[Ints, Ints, Floats]:
    """The cluster of each component and of each point, and the share of the sample in each."""
    values = beta * sample.log_likelihood + space.log_prior(sample.latent)
    cluster_of = clusters(mixture, sample, values, space)
    labels = cluster_of[mixture.nearest(sample.latent, space)]
    masses = np.bincount(labels, sample.with_total(1).weights, cluster_of.max() + 1)
    return cluster_of, labels, np.asarray(masses, dtype=np.float64)
