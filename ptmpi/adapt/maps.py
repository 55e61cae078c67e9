"""Fit a rung's transport maps: from positions, from any gradients, and then from values."""

from dataclasses import replace

import numpy as np

from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.clusters import cluster_sample
from ptmpi.density.quadratic import Quadratic
from ptmpi.density.transport import TransportMap
from ptmpi.density.transport_fit import fit_transport
from ptmpi.density.transport_values import Fit
from ptmpi.model import Model
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.space import Space
from ptmpi.tempering.tuning import Rung
from ptmpi.weights import in_tails, weighted_quantiles

MOST_CLUSTER_MAPS = 4  # with more heavy clusters than this, none gets a map of its own
HEAVY_CLUSTER = 0.03  # of the mass, in it and outside it, that repays a map
POINTS_PER_PARAMETER = 8  # that a cluster or a tail needs for a map
TAIL = 0.15  # of the posterior: enough points for a map, and still mostly the neck
LEAST_HELD = 1 / 3  # of the thin points, in that tail: twice what chance would put there
# Nats of misfit from which a map's structure is chosen anew: in a thorough fit, and in a quick one.
LOOSE_FIT, LOST_FIT = 0.35, 2.5
CLOSE_FIT = 0.2  # and from which a normal is fitted
SMALL_DIM = 16  # past which those grow with its root, as the misfit of a sound map does
NORMAL_ODDS = 2  # a normal takes less time than a new structure, and is tried this much more often
THOROUGH_STEPS, QUICK_STEPS = 8, 3
MAP_POINTS, QUICK_MAP_POINTS = 3000, 1000
QUICK_DENSE_DIM = 50  # up to which every fit has enough points for a dense map
SPARSE_POINTS = 16  # for each parameter, past that
FEWEST_FOR_A_QUADRATIC = 0.75  # of the points wanted
FEW_POINTS = 200  # which tell the old maps apart


def _can_be_mapped(part: WeightedSample) -> bool:
    return bool(len(part) > POINTS_PER_PARAMETER * (part.latent.shape[1] + 4))


def heavy_clusters(
    problem: Problem, rung: Rung, sample: WeightedSample
) -> tuple[list[WeightedSample], bool]:
    """The parts of a sample that are worth a map of their own, and whether any is too small."""
    _, label, masses = cluster_sample(rung.mixture, sample, rung.beta, problem.space)
    heavy = np.flatnonzero((masses > HEAVY_CLUSTER) & (masses < 1 - HEAVY_CLUSTER))
    parts = [sample[label == each] for each in heavy] if len(heavy) <= MOST_CLUSTER_MAPS else []
    has_small = bool(((masses > POLICY.negligible_mass) & (masses < HEAVY_CLUSTER)).any())
    return list(filter(_can_be_mapped, parts)), has_small


def thin_tail(blend: Blend, sample: WeightedSample, model: Model) -> WeightedSample | None:
    """The tail of one parameter, if it holds many of the points at which the blend is too thin.

    A map of the whole gives up a neck to fit the bulk, while one of the neck alone carries it on.
    Choosing the points by one parameter leaves the others' laws, given that one, as they are.
    """
    some, space = sample.thinned(MAP_POINTS).with_total(1), model.space
    excess = some.log_posterior(space) - blend.log_density(some.latent, space)
    thin = some.weights * (excess > np.median(excess) + POLICY.thin)
    low, high = weighted_quantiles(some.latent, some.weights, np.array([TAIL, 1 - TAIL])).T
    held = thin @ in_tails(some.latent, low, high) * np.tile(model.has_tails, 2)
    if held.max() < max(POLICY.notable_mass, LEAST_HELD * thin.sum()):
        return None
    tail = sample[in_tails(sample.latent, low, high)[:, held.argmax()]]
    return tail if _can_be_mapped(tail) else None


def _misfit(fit: Fit) -> float:
    """On a scale that suits any number of parameters."""
    return float(fit.misfit / np.sqrt(max(1, fit.data.space.dim / SMALL_DIM)))


def _likeliest(rung: Rung, kind: Kind, sample: WeightedSample, space: Space) -> TransportMap | None:
    some, maps = sample.thinned(FEW_POINTS).latent, rung.proposal.starts_for(kind)
    return max(maps, key=lambda each: np.median(each.log_density(some, space)), default=None)


def _part(problem: Problem, sample: WeightedSample, most: int) -> WeightedSample:
    """About so many points, which bounds the time of a fit, or more for many parameters."""
    dim = problem.model.dim
    most = max(most, problem.dense_points if dim <= QUICK_DENSE_DIM else SPARSE_POINTS * dim)
    return sample.heaviest(4 * most).thinned(most)


def fit_quadratic(problem: Problem, sample: WeightedSample, beta: float) -> Quadratic | None:
    """If the sample has enough points."""
    model, wanted = problem.model, problem.quadratic_points
    if not (POLICY.normal_fit and len(sample) > FEWEST_FOR_A_QUADRATIC * wanted > 0):
        return None
    most = max(wanted, QUICK_MAP_POINTS)
    return Quadratic.fit(sample.heaviest(4 * most).thinned(most), beta, model.space, model.bounded)


def fit_map(
    problem: Problem,
    rung: Rung,
    kind: Kind,
    sample: WeightedSample,
    thorough: bool,
    rng: np.random.Generator,
) -> TransportMap:
    """The best of the rung's likeliest map, refined, and new ones for as long as none fits closely.

    A new structure takes most of the time, so it is tried the less often the more it has lost.
    """
    space, bounded, fits = problem.space, problem.model.bounded, list[Fit]()
    part = _part(problem, sample, MAP_POINTS if thorough and rung.beta == 1 else QUICK_MAP_POINTS)
    if not POLICY.value_fit:
        return fit_transport(part, space, bounded)

    def add(transport: TransportMap, steps: int) -> None:
        fits.append(Fit.of(transport, part, rung.beta, space).refined(steps))

    def best() -> Fit:
        return min(fits, key=lambda fit: fit.loss)

    def is_worse_than(misfit: float) -> bool:
        return not fits or _misfit(best()) > misfit

    if old := _likeliest(rung, kind, part, space):
        add(old, THOROUGH_STEPS if rung.beta == 1 else QUICK_STEPS)
    wins, order = (old.wins, old.order) if old else (0, np.arange(space.dim))
    lot = rng.random() * (1 + wins)
    odds = NORMAL_ODDS * min(1, QUICK_DENSE_DIM / space.dim) ** 4  # as its time grows
    may_be_normal = (lot < odds or problem.model.has_gradient) and is_worse_than(CLOSE_FIT)
    if may_be_normal and (quadratic := fit_quadratic(problem, sample, rung.beta)):
        add(replace(quadratic.normal(rung.beta, order, space), wins=wins), 0)
    if lot < 1 and is_worse_than(LOOSE_FIT if thorough else LOST_FIT):
        add(fit_transport(part, space, bounded), THOROUGH_STEPS)
        if best() is not fits[-1]:
            return replace(best().transport, wins=wins + 1)
    return best().transport
