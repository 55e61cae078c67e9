"""Every move and the swap leave the posterior as it is; a broken twin of each does not."""

from dataclasses import replace

import numpy as np
import pytest
from invariance import HOT, MODEL, TOLERANCE, run

import ptmpi
from ptmpi.moves.base import Cells, Move, Proposal, Score
from ptmpi.moves.menu import NAMED, build_menu
from ptmpi.noise import Noise
from ptmpi.tempering import swaps


def lopsided(x, step, beta, rng):
    """A drifting, multiplicative jump in b, and plain ones in the rest."""
    noise = rng.normal(size=4)
    growth = 0.2 + 0.5 * noise[1]
    new = x + 0.6 * noise
    new[1] = x[1] * np.exp(growth)
    return new, growth - 2 * 0.2 * growth / 0.5**2


MENU = build_menu([*NAMED, "groups", ptmpi.Jump(lopsided)], MODEL)
MOVES = {move.name: move for move in MENU.moves}


def knobs_for(name):
    """Dilation starts with no slopes and the copula with no shape, so they learn from a funnel."""
    if name not in ("dilation", "copula"):
        return None
    move, funnel = MOVES[name], np.random.default_rng(0).normal(size=(2000, 4))
    funnel[:, 1:] *= np.exp(0.6 * funnel[:, :1])
    funnel[:, 2] += 0.5 * funnel[:, 0] * (name == "copula")
    idle = Score(*np.zeros((3, move.options(4))))
    return move.adapt(move.first_knobs(4), idle, funnel, MODEL.space)


def steps_for(name):
    return {"lopsided": 6, "copula": 80}.get(name, 40)


class Twin(Move):
    def __init__(self, move, spoil):
        self.move, self.spoil, self.name = move, spoil, move.name
        self.options, self.first_knobs = move.options, move.first_knobs

    def propose(self, cells, noise):
        return self.spoil(self.move, cells, noise)


def ratio_times(factor):
    def spoil(move, cells, noise):
        proposal = move.propose(cells, noise)
        return replace(proposal, log_ratio=factor * proposal.log_ratio)

    return spoil


def with_sorted_partners(move, cells, noise):
    class Sorted(Cells):
        def distinct_from_archive(self, noise, count):
            first, second = super().distinct_from_archive(noise, count)
            swap = (first[..., :1] < second[..., :1]) & (noise.uniform(1) < 0.3)
            return [np.where(swap, second, first), np.where(swap, first, second)]

    return move.propose(Sorted(**vars(cells)), noise)


def with_size_set_by_the_state(move, cells, noise):
    proposal = move.propose(cells, noise)
    jump = cells.space.wrap(proposal.latent - cells.latent) * np.exp(cells.latent[..., :1])
    return replace(proposal, latent=cells.space.wrap(cells.latent + jump))


def without_latent_scale(move, cells, noise):
    class Fixed(Noise):
        def chi_squared(self, dof):
            return np.full(cells.latent.shape[:2], 2.0 * dof[0])

    return move.propose(cells, Fixed(noise.streams, noise.rungs, noise.mine))


def without_jacobian(move, cells, noise):
    proposal = move.propose(cells, noise)
    change = MODEL.log_jacobian(proposal.latent[0]) - MODEL.log_jacobian(cells.latent[0])
    return replace(proposal, log_ratio=proposal.log_ratio + change)


TWINS = {
    "mixture": ratio_times(0.7),
    "mixture-local": without_latent_scale,
    "copula": ratio_times(0.7),
    "quantile": ratio_times(0.5),
    "dream": with_sorted_partners,
    "de": with_sorted_partners,
    "groups": with_sorted_partners,
    "snooker": ratio_times(0.5),
    "stretch": ratio_times(2 / 3),  # the exponent is one too small
    "metropolis": with_size_set_by_the_state,
    "dilation": ratio_times(1e-9),
    "redraw": ratio_times(0.5),
    "prior": ratio_times(0.5),
    "lopsided": without_jacobian,
}


@pytest.mark.parametrize("name", MOVES)
def test_move_keeps_the_cold_and_hot_posteriors(name):
    distances, moved = run(MOVES[name], steps_for(name), knobs=knobs_for(name))
    assert moved > 0.7
    assert distances.max() < TOLERANCE


@pytest.mark.parametrize("name", MOVES)
def test_broken_twin_is_caught_on_each_rung(name):
    twin = Twin(MOVES[name], TWINS.get(name, with_size_set_by_the_state))
    distances, _ = run(twin, steps_for(name), knobs=knobs_for(name))
    assert distances.min() > TOLERANCE


class Still(Move):
    name = "still"

    def propose(self, cells, noise):
        return Proposal(cells.latent, -np.inf)


def swaps_alone():
    return run(Still(), 5, betas=(1.0, HOT, 0.1, 0.0), swap_every=1)


def test_swaps_keep_every_rungs_posterior():
    distances, moved = swaps_alone()
    assert moved > 0.5
    assert distances.max() < TOLERANCE


def test_swap_with_a_wrong_ratio_is_caught(monkeypatch):
    sound = swaps.log_swap_ratio
    monkeypatch.setattr(swaps, "log_swap_ratio", lambda *arrays: 0.7 * sound(*arrays))
    assert swaps_alone()[0].max() > TOLERANCE


def test_swap_that_copies_a_state_is_caught(monkeypatch):
    def copying(*arrays):
        order = swaps.swap_order(*arrays)
        return np.maximum(order, np.arange(len(order))[:, None])

    monkeypatch.setattr("ptmpi.engine.steps.advancing.swap_order", copying)
    assert swaps_alone()[0].max() > TOLERANCE
