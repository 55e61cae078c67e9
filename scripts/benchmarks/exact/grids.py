"""Midpoint rules for densities that one even grid cannot hold.

Like `tools.on_grid`, each returns the log integral and a sampler that is uniform within each cell.
"""

import numpy as np
from scipy.special import logsumexp

from exact.tools import choose, choose_in_rows, in_pieces, within_cells


def on_refined_grid(log_density, box, cells, levels, count):
    """A grid on `box`, a pair of bounds for each axis. At each of the `levels`, the `count` highest
    of the finest cells are halved along every axis."""
    low, high = np.array(box, dtype=float).T
    size, dim = (high - low) / cells, len(low)
    centres = low + size * (np.indices(cells).reshape(dim, -1).T + 0.5)
    corners = np.indices((2,) * dim).reshape(dim, -1).T - 0.5
    leaves = []
    for split in [count] * levels + [0]:
        log_mass = in_pieces(log_density, centres) + np.log(size).sum()
        highest, rest = np.split(np.argsort(-log_mass), [split])
        leaves.append((centres[rest], np.tile(size, (len(rest), 1)), log_mass[rest]))
        size = size / 2
        centres = (centres[highest, None] + size * corners).reshape(-1, dim)
    centres, sizes, log_mass = map(np.concatenate, zip(*leaves, strict=True))

    def draw(n, rng):
        chosen = choose(log_mass, n, rng)
        return centres[chosen] + sizes[chosen] * (rng.random((n, dim)) - 0.5)

    return logsumexp(log_mass), draw


def on_star(shared, own, tables):
    """One shared value, given which the others are independent. Each of those has a table of log
    densities on the axes (shared, own). The shared value is drawn into the first column."""
    marginal = sum(logsumexp(table, axis=1) + np.log(own[1] - own[0]) for table in tables)

    def draw(n, rng):
        rows = choose(marginal, n, rng)
        others = [within_cells(own, choose_in_rows(table, rows, rng), rng) for table in tables]
        return np.column_stack([within_cells(shared, rows, rng), *others])

    return logsumexp(marginal) + np.log(shared[1] - shared[0]), draw


def on_chain(axis, sites, link):
    """A Markov chain of values on `axis`, by forward filtering and backward sampling. Its log
    density sums `sites`, shape (steps, cells), and `link[later, earlier]` between neighbours."""
    log_cell, transition = np.log(axis[1] - axis[0]), np.exp(link)
    messages = [sites[0] + log_cell]
    for site in sites[1:]:
        top = messages[-1].max()
        with np.errstate(divide="ignore"):  # cells that the chain cannot reach
            messages.append(np.log(transition @ np.exp(messages[-1] - top)) + top + site + log_cell)

    def draw(n, rng):
        path = [choose(messages[-1], n, rng)]
        for message in messages[-2::-1]:
            cells, rows = np.unique(path[0], return_inverse=True)
            path.insert(0, choose_in_rows(link[cells] + message, rows, rng))
        return np.column_stack([within_cells(axis, cells, rng) for cells in path])

    return logsumexp(messages[-1]), draw
