"""Every kernel and the swap leave the posterior as it is; a broken twin of each does not."""

from dataclasses import fields, replace

import numpy as np
import pytest
from invariance import HOT, MODEL, TOLERANCE, WITH_CELLS, adapted, run
from jobs import slow

import ptmpi
from ptmpi.density.blend import Blend
from ptmpi.density.latent_class import LatentClasses
from ptmpi.kernels.base import Context, Kernel, Proposal, Score
from ptmpi.kernels.discrete import DiscreteWalk
from ptmpi.kernels.langevin import Langevin
from ptmpi.kernels.selection import NAMED, choose_kernels
from ptmpi.policy import POLICY
from ptmpi.rng import TileRandom
from ptmpi.tempering import swaps


def lopsided(x, step, beta, rng):
    """A drifting, multiplicative jump in b, and plain ones in the rest."""
    noise = rng.normal(size=4)
    growth = 0.2 + 0.5 * noise[1]
    new = x + 0.6 * noise
    new[1] = x[1] * np.exp(growth)
    return new, growth - 2 * 0.2 * growth / 0.5**2


EVERY_CHOICE = [*NAMED, "groups", ptmpi.Jump(lopsided)]
KERNELS = {kernel.name: kernel for kernel in choose_kernels(EVERY_CHOICE, MODEL).kernels}
KERNELS["langevin"], KERNELS["discrete"] = Langevin(), DiscreteWalk(WITH_CELLS.cells)
KERNELS["blend"] = KERNELS["latent classes"] = KERNELS["factors"] = KERNELS["mixture"]
AT_T1_ONLY = ("blend", "latent classes", "factors", "copula", "block")


def parameters_for(name):
    """Dilation starts with no slopes, so it learns from a funnel."""
    if name != "dilation":
        return None
    kernel, funnel = KERNELS[name], np.random.default_rng(0).normal(size=(2000, 4))
    funnel[:, 1:] *= np.exp(0.6 * funnel[:, :1])
    idle = Score(*np.zeros((3, kernel.options(4))))
    return kernel.adapt(kernel.init(4), idle, funnel, MODEL.space)


def run_as(name, kernel):
    steps = {"lopsided": 6, "blend": 12, "latent classes": 12, "factors": 12, "copula": 20}.get(
        name, 40
    )
    if name in AT_T1_ONLY:
        return run(kernel, steps, betas=(1.0,), blended=name)
    return run(kernel, steps, parameters=parameters_for(name))


class Twin(Kernel):
    def __init__(self, kernel, spoil):
        self.kernel, self.spoil, self.name = kernel, spoil, kernel.name
        self.options, self.init = kernel.options, kernel.init

    def propose(self, context, random):
        return self.spoil(self.kernel, context, random)


def ratio_times(factor):
    def spoil(kernel, context, random):
        proposal = kernel.propose(context, random)
        return replace(proposal, log_ratio=factor * proposal.log_ratio)

    return spoil


def with_sorted_partners(kernel, context, random):
    class Sorted(Context):
        def from_archive(self, random, count):
            first, second = super().from_archive(random, count)
            swap = (first[..., :1] < second[..., :1]) & (random.uniform(1) < 0.3)
            return [np.where(swap, second, first), np.where(swap, first, second)]

    return kernel.propose(Sorted(**vars(context)), random)


def with_size_set_by_the_state(kernel, context, random):
    proposal = kernel.propose(context, random)
    jump = context.space.wrap(proposal.latent - context.latent) * np.exp(context.latent[..., :1])
    return replace(proposal, latent=context.space.wrap(context.latent + jump))


def without_latent_scale(kernel, context, random):
    class Fixed(TileRandom):
        def chi_squared(self, dof):
            return np.full(context.latent.shape[:2], 2.0 * dof[0])

    return kernel.propose(context, Fixed(random.streams, random.rungs, random.mine))


def without_jacobian(kernel, context, random):
    proposal = kernel.propose(context, random)
    change = MODEL.log_jacobian(proposal.latent[0]) - MODEL.log_jacobian(context.latent[0])
    return replace(proposal, log_ratio=proposal.log_ratio + change)


def with_modes_in_order(kernel, context, random):
    proposal = kernel.propose(context, random)
    backwards = (proposal.latent < context.latent)[..., 0] & (random.uniform() < 0.3)
    return replace(proposal, log_ratio=np.where(backwards, -np.inf, proposal.log_ratio))


def with_other_weights_in_the_density(kernel, context, random):
    class Inconsistent(Blend):
        def log_density(self, latent, space):
            return replace(context.blend, weights=self.weights[::-1]).log_density(latent, space)

    return kernel.propose(replace(context, blend=Inconsistent(**fields_of(context.blend))), random)


def with_the_priors_probabilities_in_the_density(kernel, context, random):
    class Inconsistent(LatentClasses):
        def log_density(self, latent, space):
            return replace(sound, probabilities=prior).log_density(latent, space)

    sound = context.blend.marginals
    prior = np.broadcast_to(sound.cells.widths, sound.probabilities.shape)
    blend = replace(context.blend, marginals=Inconsistent(**fields_of(sound)))
    return kernel.propose(replace(context, blend=blend), random)


def with_the_old_gradient_for_the_way_back(kernel, context, random):
    proposal = kernel.propose(context, random)
    return replace(proposal, log_reverse=lambda new: proposal.log_reverse(context.gradient))


def fields_of(record):
    return {field.name: getattr(record, field.name) for field in fields(record)}


TWINS = {
    "blend": with_other_weights_in_the_density,
    "latent classes": with_the_priors_probabilities_in_the_density,
    "discrete": ratio_times(0.5),
    "langevin": with_the_old_gradient_for_the_way_back,
    "mode-difference": with_modes_in_order,
    "mixture": ratio_times(0.7),
    "mixture-local": without_latent_scale,
    "factors": ratio_times(0.7),
    "block": ratio_times(0.7),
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


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_keeps_the_cold_and_hot_posteriors(name):
    distances, moved = run_as(name, KERNELS[name])
    assert moved > 0.7
    assert distances.max() < TOLERANCE


@pytest.mark.parametrize("name", [n if n in POLICY.kernels else slow(n) for n in KERNELS])
def test_broken_twin_is_caught_on_each_rung(name):
    distances, _ = run_as(name, Twin(KERNELS[name], TWINS.get(name, with_size_set_by_the_state)))
    assert distances.min() > TOLERANCE


@pytest.mark.parametrize("name", KERNELS)
def test_adaptation_copes_with_any_score(name):
    for tries, accepted in (0, 0), (100, 0), (100, 100):
        adapted(KERNELS[name], tries, accepted)


class Still(Kernel):
    name = "still"

    def propose(self, context, random):
        return Proposal(context.latent, -np.inf)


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

    monkeypatch.setattr("ptmpi.tempering.segment.swap_order", copying)
    assert swaps_alone()[0].max() > TOLERANCE
