"""Learn one rung's mixture, jump sizes and mix of moves between rounds."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.learning.shares import EXPLORING, best_shares, drifts
from ptmpi.engine.state.plan import Rung
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.steps.stepping import TRAVEL_UNIT
from ptmpi.mixture.density import single
from ptmpi.mixture.fitting import Sample
from ptmpi.mixture.sizing import refit
from ptmpi.moves.base import Score
from ptmpi.space import CIRCLE
from ptmpi.tempering.annealing import resample

MOST_COLD_COMPONENTS = 48
MOST_HOT_COMPONENTS = 16


def prior_rung(sampler: Sampler, archive: Floats) -> Rung:
    """The rung at beta = 0, with the tuning that every other rung starts from."""
    dim, moves = sampler.model.dim, sampler.menu.moves
    return Rung(
        beta=0.0,
        mixture=single(np.zeros(dim), np.eye(dim), dof=2 * dim + 10),
        archive=archive,
        scales=np.ones(dim + 1),
        shares=np.eye(len(moves))[-1],
        gains=np.zeros((len(moves), dim + 1)),
        knobs=tuple(move.first_knobs(dim) for move in moves),
    )


def learn_shape(
    sampler: Sampler, rung: Rung, pool: Pool, most: int, rng: np.random.Generator
) -> tuple[Rung, Sample]:
    """Refit the mixture, with at most `most` components, and renew the archive."""
    space = sampler.space
    sample = pool.sample(sampler.half, rung.mixture, space)
    mixture = refit(rung.mixture, sample, space, most, rng)
    chosen = resample(pool.weights.ravel(), sampler.archive_size, rng)
    archive = pool.latent.reshape(-1, space.dim)[chosen]
    # Capped near the components' widths, or a hop between modes would dwarf all local progress.
    spreads = np.minimum(archive.std(axis=0), space.wrap(archive + CIRCLE / 2).std(axis=0))
    widths = np.minimum(spreads, 5 * np.exp(mixture.weights @ np.log(mixture.widths)))
    low, high = np.quantile(pool.log_likelihood.ravel()[chosen], [0.16, 0.84])
    scales = np.append(widths, (high - low) / 2)
    return replace(rung, mixture=mixture, archive=archive, scales=scales + 1e-15), sample


def learn_moves(
    sampler: Sampler,
    rung: Rung,
    scores: Floats,
    travel: Floats,
    doubt: float = 0,
    draws: Floats | None = None,
) -> Rung:
    """Adapt to one rung's part of a `Tally`, and to `draws` if there are more than its archive."""
    space, moves = sampler.space, sampler.menu.moves
    least, knobs = sampler.menu.least_shares_at(rung.beta), []
    draws = rung.archive if draws is None else draws
    for move, old, score, used in zip(moves, rung.knobs, scores, least > 0, strict=True):
        tries, accepted, far = score[:3, : move.options(space.dim)]
        measured = Score(tries, accepted, far / TRAVEL_UNIT / (space.dim + 1))
        knobs.append(move.adapt(old, measured, draws, space) if used else old)
    tries = scores[:, 0].sum(axis=1, keepdims=True)
    trust = tries / (tries + 64 * rung.gains.any(axis=1, keepdims=True) + 1e-9)
    gains = (1 - trust) * rung.gains + trust * (travel + 1e-3) / TRAVEL_UNIT / np.maximum(tries, 1)
    local = np.array([move.is_local for move in moves])
    # A move that has not been tried yet is taken for nearly the best, so that it gets a trial.
    hopes = np.where(
        gains.any(axis=1)[:, None] | (tries > 0) | local[:, None], gains, 0.85 * gains.max(axis=0)
    )
    # A log-likelihood that hardly ever changes, as on a plateau, is no measure of progress.
    if rung.scales[-1] < 1e-9:
        gains[:, -1], hopes[:, -1] = gains[:, :-1].mean(axis=1), hopes[:, :-1].mean(axis=1)
    # While exploring at T=1, a hint of drift is worth following.
    drift = drifts(scores, travel, errors=2.5 if doubt == EXPLORING and rung.beta == 1 else 3.7)
    shares = best_shares(hopes, drift * local, least, local, doubt)
    return replace(rung, knobs=tuple(knobs), gains=gains, shares=shares)
