"""Take an SMC far up in beta by importance sampling, where the log-likelihood is a quadratic.

Reweighting its particles takes more steps the more parameters there are. A quadratic that matches
their values says where the posterior is at a far higher beta, and new draws from there test that.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ptmpi.adapt.densities import fit_rung
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.mixture import Mixture, single
from ptmpi.density.quadratic import Quadratic
from ptmpi.density.transport import TransportMap
from ptmpi.modes.reseeding import as_sample
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers
from ptmpi.weights import effective_count, log_sum_exp, normalised

SPARE_DRAWS = 4  # for each particle, since those beyond the priors' bounds cost no call
LARGEST_ERROR = 0.5  # nats, of the quadratic at a beta for which it is tried
LINES = 16  # on which that is tested first, at two calls each
ERROR_PER_DIFFERENCE = 10.0  # a third difference shows only a small part of a cubic term
LEAST_EFFECTIVE = 0.3  # of a stage's draws


@dataclass(frozen=True)
class Stage:
    beta: float
    normal: TransportMap
    mixture: Mixture  # the same normal, as nearly as one in the latent space can be
    sample: WeightedSample  # its draws, with their importance weights
    log_evidence: float
    holds: bool  # the weights are as even as the quadratic predicted

    def rung(self, tools: Tools, last: Rung) -> Rung:
        rung = replace(last, beta=self.beta, mixture=self.mixture)
        rung, _ = fit_rung(tools.problem, rung, self.sample, POLICY.hot_components, tools.rng)
        share = 1 - POLICY.least_density_weight
        blend = Blend.of(rung.proposal.mixture).with_map(self.normal, Kind.WHOLE_MAP, share)
        return replace(rung, blend=blend)


def _are_even(log_weights: Floats) -> bool:
    possible = log_weights[np.isfinite(log_weights)]
    least = LEAST_EFFECTIVE * len(log_weights)
    return len(possible) > least and effective_count(normalised(possible)) > least


def _with_moments_of(latent: Floats, space: Space) -> Mixture:
    offsets = space.wrap(latent - latent[0])
    root = np.linalg.qr((offsets - offsets.mean(axis=0)) / np.sqrt(len(offsets)))[1]
    return single(space.wrap(latent[0] + offsets.mean(axis=0)), root, dof=2 * space.dim + 10)


def _stage(tools: Tools, quadratic: Quadratic, beta: float, count: int) -> Stage | None:
    """None if the normal is no use. Whether an exact quadratic would suit it is tested first."""
    space = tools.space
    normal = quadratic.normal(beta, np.arange(space.dim), space)
    least = max(count, 2 * space.dim)  # their moments must fix a covariance
    scores = tools.rng.standard_normal((SPARE_DRAWS * least, space.dim))
    draws, inside = normal.to_latent(scores, space)
    if inside.sum() < least:
        return None
    rows = np.flatnonzero(inside)[:count]
    latent, log_normal = draws[rows], -(np.square(scores[rows]) + np.log(2 * np.pi)).sum(axis=1) / 2
    log_ratios = space.log_prior(latent) - log_normal - normal.to_scores(latent, space)[1]
    if not _are_even(beta * quadratic(latent, space) + log_ratios):
        return None
    states = tools.target(latent)
    log_weights = beta * states.log_likelihood + log_ratios
    if not (possible := np.isfinite(log_weights)).any():
        return None
    return Stage(
        beta,
        normal,
        _with_moments_of(draws[inside], space),
        as_sample(states[possible], log_weights[possible], tools.problem.walkers),
        float(log_sum_exp(log_weights) - np.log(rows[-1] + 1)),
        _are_even(log_weights),
    )


def seems_quadratic(tools: Tools, states: Walkers, beta: float) -> bool:
    """By the third differences of the log-likelihood, on lines between some of (n,) states."""
    ends = states[tools.rng.permutation(len(states))[: 2 * LINES]].reshape(2, -1)
    in_quantiles, straight = tools.space.between(
        ends.latent[0], ends.latent[1], np.array([1, 2]) / 3
    )
    inner = np.where(tools.problem.model.bounded, in_quantiles, straight)
    near, far = tools.target(inner.reshape(-1, tools.space.dim)).log_likelihood.reshape(2, -1)
    first, last = ends.log_likelihood
    if not np.isfinite([near, far]).all():
        return False
    largest = np.abs(last - 3 * far + 3 * near - first).max()
    return bool(POLICY.extrapolation * beta * ERROR_PER_DIFFERENCE * largest < LARGEST_ERROR)


def design(tools: Tools, mixture: Mixture) -> WeightedSample:
    """Independent points to fit to. States of chains lie too close together to fix a quadratic."""
    states = tools.target(mixture.draw(tools.problem.quadratic_points, tools.space, tools.rng))
    return WeightedSample.of(states[np.isfinite(states.log_likelihood)])


def stages(tools: Tools, quadratic: Quadratic, beta: float, count: int) -> Iterator[Stage]:
    """Of so many draws each, on from `beta`, for as long as the quadratic may hold.

    Betas at which the priors' bounds spoil the normal are passed over.
    """
    while beta < 1:
        beta = min(1, beta * POLICY.extrapolation)
        if beta * quadratic.error > LARGEST_ERROR:
            return
        if stage := _stage(tools, quadratic, beta, count):
            yield stage
