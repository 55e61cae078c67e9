"""One step of a tier: propose, evaluate in one batch, and accept."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.engine.state.grid import Grid
from ptmpi.engine.state.plan import Tier
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Offers
from ptmpi.engine.steps.calls import Meter
from ptmpi.moves.acceptance import log_acceptance
from ptmpi.moves.base import Cells
from ptmpi.noise import Noise, Purpose, stream

TRAVEL_UNIT = 1024  # squared jumps are counted in whole parts of a squared width
LONGEST_TRAVEL = 4.0  # a jump of two widths has forgotten its start, however much further it goes


@dataclass(frozen=True)
class Batch:
    """Proposals for all of a rank's rungs in one tier, (rungs, walkers, ...)."""

    latent: Floats
    log_ratio: Floats
    log_densities: Floats  # (2, rungs, walkers), of the old and new points
    option: Ints
    exponential: Floats


@dataclass(frozen=True)
class Stepper:
    """Moves a rank's part of a tier, in place."""

    sampler: Sampler
    tier: Tier
    purpose: Purpose
    rungs: Ints  # this rank's, counted within the tier
    tiles: range
    own: slice  # this rank's walkers, counted within its tiles
    state: Grid  # whole tiles
    log_boost: Floats | float
    scores: Floats  # as in `Tally`, for these rungs
    travel: Floats

    def _tuning(self, table: Floats, rungs: Ints) -> Floats:
        return table if len(table) == 1 else table[rungs]

    def _propose(self, step: int, moves: Ints) -> Batch:
        sampler, tier, state = self.sampler, self.tier, self.state
        shape = state.log_likelihood.shape
        batch = Batch(
            np.empty_like(state.latent),
            np.empty(shape),
            np.full((2, *shape), np.nan),
            np.empty(shape, dtype=np.int64),
            np.empty(shape),
        )
        for index in set(moves[self.rungs].tolist()):
            everywhere, rows = np.flatnonzero(moves == index), moves[self.rungs] == index
            rungs = self.rungs[rows]
            streams = [
                stream(sampler.settings.seed, self.purpose, step, index, t) for t in self.tiles
            ]
            first = int(np.searchsorted(everywhere, rungs[0]))
            noise = Noise(streams, len(everywhere), slice(first, first + len(rungs)))
            cells = Cells(
                sampler.space,
                step,
                state.latent[rows],
                state.points[rows],
                tier.betas[rungs],
                self._tuning(tier.knobs[index], rungs),
                tier.mixture.of_rungs(rungs),
                self._tuning(tier.mixture.dof, everywhere),
                self._tuning(tier.archive, rungs),
                self.own,
            )
            batch.exponential[rows] = noise.exponential()
            proposal = sampler.menu.moves[index].propose(cells, noise)
            batch.latent[rows], batch.log_ratio[rows] = proposal.latent, proposal.log_ratio
            batch.option[rows] = proposal.option
            if proposal.log_densities is not None:
                batch.log_densities[:, rows] = proposal.log_densities
        return batch

    def _score(self, moves: Ints, option: Ints, accepted: Floats, jumps: Floats) -> None:
        """Count tries, acceptances and travel. `jumps` is (rungs, walkers, dim + 1)."""
        jumps /= self._tuning(self.tier.scales, self.rungs)[:, None]
        travel = np.floor(np.minimum(jumps * jumps, LONGEST_TRAVEL) * TRAVEL_UNIT)
        rows, options = np.arange(len(moves)), self.sampler.options
        self.travel[rows, moves] += np.einsum("rwj->rj", travel)
        bins = (rows[:, None] * options + option).ravel()
        rise = np.rint(np.sign(jumps[..., -1]) * np.sqrt(travel[..., -1] * TRAVEL_UNIT))
        kinds = None, accepted.ravel(), np.einsum("rwj->rw", travel).ravel(), rise.ravel()
        for kind, weights in enumerate(kinds):
            counts = np.bincount(bins, weights, minlength=len(rows) * options)
            self.scores[rows, moves, kind] += counts.reshape(-1, options)

    def step(self, step: int, turn: int, meter: Meter) -> Offers:
        """`turn` counts this tier's own steps."""
        space, own = self.sampler.space, (slice(None), self.own)
        moves = self.tier.moves_at(turn)
        batch, held = self._propose(step, moves), self.state[own]
        latent, log_ratio = batch.latent[own], batch.log_ratio[own]

        offered = log_ratio > -np.inf
        points, values = held.points.copy(), np.full(offered.shape, -np.inf)
        found = meter(latent[offered])
        points[offered], values[offered] = found.points, found.log_likelihood

        old_prior = space.log_prior(self.state.latent)[own]
        new_prior = space.log_prior(batch.latent)[own]
        log_rest = new_prior - old_prior + log_ratio + self.log_boost
        ratio = log_acceptance(self.tier.betas[self.rungs], held.log_likelihood, values, log_rest)
        accepted = ratio > -batch.exponential[own]
        old_density, new_density = batch.log_densities[:, :, self.own]
        log_weights = (
            values + new_prior - new_density,
            held.log_likelihood + old_prior - old_density,
        )

        jumps = np.dstack([space.wrap(latent - held.latent), values - held.log_likelihood])
        jumps[~accepted] = 0
        self._score(moves[self.rungs], batch.option[own], accepted.astype(float), jumps)
        np.copyto(held.latent, latent, where=accepted[..., None])
        np.copyto(held.points, points, where=accepted[..., None])
        np.copyto(held.log_likelihood, values, where=accepted)
        return Offers(latent, points, values, accepted, *log_weights, ratio - self.log_boost)
