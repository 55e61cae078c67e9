"""Posteriors from cancer genomics, systems biology and chromatin."""

from functools import cache

import numpy as np
from scipy import stats
from scipy.ndimage import gaussian_filter1d
from scipy.special import multigammaln

from exact.grids import on_chain, on_refined_grid
from exact.target import Target
from exact.tools import binary_code, choose, choose_in_rows, log_normal, numbered


def ploidy(noise=0.016, most=8, cells=(200, 300)):
    """A tumour's purity and ploidy, and the copy numbers of 18 segments, from their read depths.
    Adding a copy to every segment, or doubling them all, fits as well at another purity. Truth: a
    grid of the first two, given which each copy number is enumerated."""
    box, choices = [(0.1, 1), (1, 6)], np.arange(most + 1)
    true = np.repeat([1, 2, 3, 4], [4, 8, 4, 2])

    def depth(x, copies):
        purity, healthy = x[:, :1], 2 * (1 - x[:, :1])
        return (purity * copies + healthy) / (purity * x[:, 1:2] + healthy)

    y = np.random.default_rng(0).normal(depth(np.array([[0.5, true.mean()]]), true)[0], noise)

    def tables(x):
        expected = depth(x, choices)
        return (log_normal(each, expected, noise) for each in y)

    log_mass, one = on_refined_grid(
        lambda x: sum(np.logaddexp.reduce(table, axis=1) for table in tables(x)),
        box,
        cells,
        4,
        2500,
    )

    def draw(n, rng):
        x = one(n, rng)
        return np.column_stack([x, *(choose_in_rows(t, np.arange(n), rng) for t in tables(x))])

    return Target(
        log_likelihood=lambda x: log_normal(y, depth(x, x[:, 2:]), noise).sum(axis=1),
        priors=dict(zip(["purity", "ploidy"], box, strict=True))
        | numbered("copies", [stats.randint(0, most + 1)] * len(y)),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum() - len(y) * np.log(most + 1),
        draw=draw,
        label=lambda x: x[:, [2, -1]].astype(int) @ [10, 1],
    )


def signalling(proteins=7, rows=2000, seed=5):
    """A Gaussian Bayesian network of proteins, by the BGe score. Each pair has an arrow either way
    or none, and a cycle has no likelihood. Two regulators went unmeasured, so that unlike graphs
    fit about as well. Truth: enumeration of every acyclic graph, by its layers of roots."""
    rng, size = np.random.default_rng(seed), proteins + 2
    effects = rng.uniform(0.6, 1.2, (size, size)) * rng.choice([-1, 1], (size, size))
    effects = np.triu(effects * (rng.random((size, size)) < 0.4), 1)
    data = stats.zscore(rng.normal(size=(rows, size)) @ np.linalg.inv(np.eye(size) - effects))
    scatter = np.eye(proteins) + data[:, 2:].T @ data[:, 2:]

    # A set of proteins is the bits of an integer.
    nodes, sets = np.arange(proteins), np.arange(2**proteins)
    members, (i, j) = sets[:, None] >> nodes & 1 == 1, np.triu_indices(proteins, 1)

    def wishart_evidence(chosen):
        count = chosen.sum()
        gain = multigammaln((rows + count + 2) / 2, count) - multigammaln((count + 2) / 2, count)
        return gain - (rows + count + 2) / 2 * np.linalg.slogdet(scatter[chosen][:, chosen])[1]

    joint = np.array([wishart_evidence(chosen) for chosen in members])
    scores = joint[sets[:, None] | 1 << nodes] - joint[:, None]  # [parents, child]

    def parents_of(x):
        arrows = np.zeros((len(x), proteins, proteins), dtype=int)
        arrows[:, j, i], arrows[:, i, j] = x > 0, x < 0
        return arrows @ 2**nodes

    def log_likelihood(x):
        parents, left = parents_of(x), np.full(len(x), sets[-1])
        for _ in nodes:  # only a cycle survives the removal of roots
            left = binary_code(parents & left[:, None] > 0)
        return np.where(left == 0, scores[parents, nodes].sum(axis=1), -np.inf)

    weights = scores - np.log(2) * members.sum(axis=1)[:, None]  # an arrow halves the prior

    def allowed(placed, last):
        """The parent sets of the next layer: among those placed, with one in the last layer."""
        return sets[(sets & ~placed == 0) & ((sets & last > 0) | (placed == 0))]

    @cache
    def layers(placed, last):
        """Each possible next layer, and the log weight of all graphs that go on with it."""
        following = sets[1:][sets[1:] & placed == 0]
        own = members[following] @ np.logaddexp.reduce(weights[allowed(placed, last)])
        return following, own + [remainder(placed | layer, layer) for layer in following]

    @cache
    def remainder(placed, last):
        return 0.0 if placed == sets[-1] else np.logaddexp.reduce(layers(placed, last)[1])

    def draw(n, rng):
        parents, pending = np.zeros((n, proteins), dtype=int), [(np.arange(n), 0, 0)]
        while pending:
            graphs, placed, last = pending.pop()
            (following, table), options = layers(placed, last), allowed(placed, last)
            drawn = following[choose(table, len(graphs), rng)]
            for layer in np.unique(drawn):
                these = graphs[drawn == layer]
                for child in nodes[members[layer]]:
                    parents[these, child] = options[
                        choose(weights[options, child], len(these), rng)
                    ]
                if placed | layer != sets[-1]:
                    pending.append((these, placed | layer, layer))
        return 1.0 * members[parents[:, j], i] - members[parents[:, i], j]

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("arrow", [stats.binom(2, 0.5, loc=-1)] * len(i)),
        log_z=remainder(0, 0) - len(i) * np.log(2),
        draw=draw,
        label=lambda x: binary_code(x != 0),
    )


def nucleosomes(count=14, repeat=187, reach=70, stacking=6.0, roughness=1.5):
    """The base pairs at which a gene's nucleosomes sit, given the sequence's affinity. They cannot
    overlap, and neighbours stack at short linkers, so that whole arrays slide between registers.
    Truth: enumeration along the chain, by a transfer matrix."""
    footprint, starts = 147, repeat * np.arange(count)
    axis = np.arange(starts[-1] + 2 * reach)
    affinity = gaussian_filter1d(np.random.default_rng(0).standard_normal(len(axis)), 8)
    affinity *= roughness / affinity.std()

    def contact(distance):
        attraction = stacking * np.exp(-0.5 * ((distance - 167) / 8) ** 2)
        return np.where(distance < footprint, -np.inf, attraction)

    def log_likelihood(x):
        return affinity[x.astype(int)].sum(axis=1) + contact(np.diff(x)).sum(axis=1)

    window = axis[: 2 * reach]
    log_mass, offsets = on_chain(
        window, affinity[starts[:, None] + window], contact(repeat + window[:, None] - window)
    )
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("dyad", [stats.randint(start, start + 2 * reach) for start in starts]),
        log_z=log_mass - count * np.log(2 * reach),
        draw=lambda n, rng: starts + np.rint(offsets(n, rng)),
        label=lambda x: ((x - starts)[:, [2, 7, -3]] // 35).astype(int) @ [1, 4, 16],
    )
