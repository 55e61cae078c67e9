"""One Metropolis-Hastings step of a tier: propose, evaluate in one batch, and accept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.kernels.base import Context
from ptmpi.problem import Problem
from ptmpi.rng import Purpose, TileRandom, stream
from ptmpi.target import Target
from ptmpi.tempering.trace import JUMP_UNIT, Decisions
from ptmpi.tempering.tuning import Tier
from ptmpi.walkers import Walkers, fieldwise

LONGEST_SQUARED_JUMP = 4.0  # a jump of two widths has forgotten its start, however far it goes

_Reverse = tuple[Bools, Callable[[Floats], Floats]]  # some rungs, and their `Proposal.log_reverse`


def _tempered(betas: Floats, values: Floats) -> Floats:
    """Zero likelihood stays zero even at beta = 0, so no walker ever holds -inf."""
    possible = values > -np.inf
    return np.where(possible, betas[:, None] * np.where(possible, values, 0), -np.inf)


def log_acceptance(betas: Floats, old: Floats, new: Floats, log_rest: Floats) -> Floats:
    """From log-likelihoods (rungs, walkers). `log_rest` is the prior and proposal ratio."""
    return _tempered(betas, new - old) + log_rest


@dataclass(frozen=True)
class _Proposals:
    """For all of a rank's rungs in one tier, (rungs, walkers, ...)."""

    latent: Floats
    log_ratio: Floats
    log_densities: Floats  # (rungs, walkers, 2), of the old and new points
    option: Ints
    exponential: Floats


@dataclass(frozen=True)
class Stepper:
    """Moves a rank's part of a tier, in place."""

    problem: Problem
    tier: Tier
    purpose: Purpose
    rungs: Ints  # this rank's, counted within the tier
    tiles: range
    own: slice  # this rank's walkers, counted within its tiles
    state: Walkers  # whole tiles
    log_boost: Floats | float
    reach: float
    scores: Floats  # as in `Counts`, for these rungs
    squared_jumps: Floats

    def _propose(self, step: int, kernels: Ints) -> tuple[_Proposals, list[_Reverse]]:
        problem, tier, state, reverses = self.problem, self.tier, self.state, []
        shape, shared = state.log_likelihood.shape, len(tier.archive) == 1
        made = _Proposals(
            np.empty_like(state.latent),
            np.empty(shape),
            np.full((*shape, 2), np.nan),
            np.empty(shape, dtype=np.int64),
            np.empty(shape),
        )
        for index in set(kernels[self.rungs].tolist()):
            everywhere, rows = np.flatnonzero(kernels == index), kernels[self.rungs] == index
            rungs, seed = self.rungs[rows], problem.settings.seed
            streams = [stream(seed, self.purpose, step, index, tile) for tile in self.tiles]
            first = int(np.searchsorted(everywhere, rungs[0]))
            random = TileRandom(streams, len(everywhere), slice(first, first + len(rungs)), shared)
            tuned = slice(None) if shared else rungs
            context = Context(
                problem.space,
                step,
                state.latent[rows],
                state.points[rows],
                state.gradient[rows],
                tier.betas[rungs],
                {name: table[tuned] for name, table in tier.parameters[index].items()},
                tier.mixture.of_rungs(rungs),
                tier.blend,
                tier.archive[tuned],
                self.own,
            )
            made.exponential[rows] = random.exponential()
            proposal = problem.kernel_set.kernels[index].propose(context, random)
            made.latent[rows], made.log_ratio[rows] = proposal.latent, proposal.log_ratio
            made.option[rows] = proposal.option
            if proposal.log_densities is not None:
                made.log_densities[rows] = np.moveaxis(proposal.log_densities, 0, -1)
            if proposal.log_reverse:
                reverses.append((rows, proposal.log_reverse))
        return made, reverses

    def _score(self, kernels: Ints, option: Ints, accepted: Bools, jumps: Floats) -> None:
        """Count tries, acceptances and squared jumps. `jumps` is (rungs, walkers, dim + 1)."""
        jumps /= self.tier.scales[self.rungs % len(self.tier.scales), None]
        squares = np.floor(np.minimum(jumps * jumps, LONGEST_SQUARED_JUMP) * JUMP_UNIT)
        rows, options = np.arange(len(kernels)), self.problem.options
        self.squared_jumps[rows, kernels] += np.einsum("rwj->rj", squares)
        bins = (rows[:, None] * options + option).ravel()
        summed = np.einsum("rwj->rw", squares)
        for kind, weights in enumerate((None, accepted.ravel(), summed.ravel())):
            counts = np.bincount(bins, weights, minlength=len(rows) * options)
            self.scores[rows, kernels, kind] += counts.reshape(-1, options)

    def step(self, step: int, turn: int, target: Target) -> tuple[Walkers, Decisions]:
        """`turn` counts this tier's own steps. Returns the proposals, and what became of them."""
        space, kernels = self.problem.space, self.tier.kernels_at(turn)
        own = (slice(None), self.own)
        (made, reverses), held = self._propose(step, kernels), self.state[own]
        old_prior, new_prior = (space.log_prior(each.latent)[own] for each in (self.state, made))
        made = fieldwise(lambda array: array[own], made)

        values, extras = np.full(made.log_ratio.shape, -np.inf), (held.gradient, held.blobs)
        proposed = Walkers(
            made.latent, held.points.copy(), values, held.from_prior, *map(np.copy, extras)
        )
        wanted = (made.log_ratio > -np.inf) & (np.abs(made.latent).max(axis=-1) < self.reach)
        found = target(made.latent[wanted])
        proposed.points[wanted], values[wanted] = found.points, found.log_likelihood
        if has_extras := any(each.size for each in extras):
            proposed.gradient[wanted], proposed.blobs[wanted] = found.gradient, found.blobs
        for rows, log_reverse in reverses:
            in_tiles = self.state.gradient[rows]
            in_tiles[own] = proposed.gradient[rows]
            made.log_ratio[rows] += log_reverse(in_tiles)[own]

        log_rest = new_prior - old_prior + made.log_ratio
        betas = self.tier.betas[self.rungs]
        ratio = log_acceptance(betas, held.log_likelihood, values, log_rest)
        accepted = ratio + self.log_boost > -made.exponential
        decisions = Decisions(
            accepted,
            ratio,
            _tempered(betas, values) + new_prior - made.log_densities[..., 1],
            _tempered(betas, held.log_likelihood) + old_prior - made.log_densities[..., 0],
        )

        jumps = np.dstack([space.wrap(made.latent - held.latent), values - held.log_likelihood])
        if (discrete := self.problem.model.discrete).any():  # a step within a value is no progress
            jumps[..., :-1][..., discrete] = (proposed.points - held.points)[..., discrete]
        jumps[~accepted] = 0
        self._score(kernels[self.rungs], made.option, accepted, jumps)
        np.copyto(held.latent, made.latent, where=accepted[..., None])
        np.copyto(held.points, proposed.points, where=accepted[..., None])
        np.copyto(held.log_likelihood, values, where=accepted)
        if has_extras:
            np.copyto(held.gradient, proposed.gradient, where=accepted[..., None])
            np.copyto(held.blobs, proposed.blobs, where=accepted[..., None])
        return proposed, decisions
