"""Posteriors over discrete parameters."""

from functools import partial
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from exact.target import Target
from exact.tools import (
    LinearModel,
    binary_code,
    choose,
    numbered,
)


def three_spin_magnet(spins=40, coupling=0.69):
    """The mean-field three-spin Ising model at its first-order transition, with Bernoulli spins.
    Truth: enumeration of the number of spins that are up."""
    ups = np.arange(spins + 1)
    log_weights = (
        stats.binom.logpmf(ups, spins, 0.5) + coupling * spins * (2 * ups / spins - 1) ** 3
    )

    def draw(n, rng):
        return 1.0 * (
            np.argsort(rng.random((n, spins)), axis=1) < choose(log_weights, n, rng)[:, None]
        )

    return Target(
        log_likelihood=lambda s: coupling * spins * (2 * s.mean(axis=1) - 1) ** 3,
        priors=numbered("s", [stats.bernoulli(0.5)] * spins),
        log_z=logsumexp(log_weights),
        draw=draw,
        label=lambda s: (s.mean(axis=1) > 0.8) * 1,
    )


def ising(side=6, coupling=0.5, field=0.01):
    """The square Ising model below its critical temperature, periodic across and open along.
    Truth: the row-to-row transfer matrix, sampled backwards."""

    def log_likelihood(x):
        s = 2 * x.reshape(-1, side, side) - 1
        bonds = (s * np.roll(s, 1, axis=2)).sum((1, 2)) + (s[:, 1:] * s[:, :-1]).sum((1, 2))
        return coupling * bonds + field * s.sum((1, 2))

    rows = np.array(list(product((-1.0, 1.0), repeat=side)))
    own = coupling * (rows * np.roll(rows, 1, axis=1)).sum(1) + field * rows.sum(1)
    link, messages = coupling * rows @ rows.T, [own]
    for _ in range(side - 1):
        messages.append(own + logsumexp(link + messages[-1], axis=1))

    def draw(n, rng):
        chosen = [choose(messages[-1], n, rng)]
        for message in messages[-2::-1]:
            chosen.append(
                (link[chosen[-1]] + message + rng.gumbel(size=(n, len(rows)))).argmax(axis=1)
            )
        return (np.hstack([rows[k] for k in chosen[::-1]]) + 1) / 2

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("s", [stats.bernoulli(0.5)] * side**2),
        log_z=logsumexp(messages[-1]) - side**2 * np.log(2),
        draw=draw,
        label=lambda s: (s.mean(axis=1) > 0.5) * 1,
    )


def variable_selection(size=12, collapsed=False, noise=1.0):
    """Spike-and-slab regression with collinearity like George and McCulloch's, and the N(0, 2^2)
    slopes either sampled or integrated out. Truth: all 2^size models are enumerated."""
    rng = np.random.default_rng(7)
    design = rng.standard_normal((size, 60)) + rng.standard_normal(60)
    design[1] = design[0] + 0.15 * rng.standard_normal(60)
    design[3] = design[2] + 0.15 * rng.standard_normal(60)
    design[6] = design[4] + design[5] - design[7] + 0.05 * rng.standard_normal(60)
    y = (
        1.5 * design[0]
        - 1.5 * design[2]
        + design[6]
        + 0.4 * design[9]
        + noise * rng.standard_normal(60)
    )
    model = LinearModel(lambda on: on[..., None] * design, y, noise, 0.0, 2.0)
    every = np.array(list(product((1.0, 0.0), repeat=size)))
    table = model.marginal(every)
    log_weights = table + stats.bernoulli.logpmf(every, 0.2).sum(axis=1)
    priors = numbered("on", [stats.bernoulli(0.2)] * size)
    target = partial(
        Target, log_z=logsumexp(log_weights), label=lambda x: binary_code(x[:, :8] > 0)
    )
    if collapsed:
        return target(
            log_likelihood=lambda on: table[binary_code(on[:, ::-1] == 0)],
            priors=priors,
            draw=lambda n, rng: every[choose(log_weights, n, rng)],
        )
    return target(
        log_likelihood=lambda x: (
            -0.5 * np.square((y - (x[:, :size] * x[:, size:]) @ design) / noise).sum(1)
        ),
        priors=priors | numbered("slope", [stats.norm(0, 2)] * size),
        draw=lambda n, rng: model.completed(every[choose(log_weights, n, rng)], rng),
    )
