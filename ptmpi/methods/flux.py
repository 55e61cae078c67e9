"""The flux recursion: rebuild the unboosted chain between shells of equal log posterior."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats, Ints

FINE_SHELLS, COARSE_SHELLS = 128, 32
FEWEST_VISITS = 100  # a shell with fewer joins its neighbours, or its weight would be noise
TOLERANCE = 1e-10
MOST_PASSES = 40


def stationary(transitions: Floats, start: Floats) -> tuple[Floats, tuple[float, ...]]:
    """The limit of `start` under a stochastic matrix, and how much mass each pass moved.

    Each pass takes twice the steps of the one before.
    """
    mass, changes = start, list[float]()
    while len(changes) < MOST_PASSES and not (changes and changes[-1] < TOLERANCE):
        mass, before = mass @ transitions, mass
        changes.append(float(np.abs(mass - before).sum() / 2))
        transitions = transitions @ transitions
        transitions /= transitions.sum(axis=1, keepdims=True)
    return mass, tuple(changes)


def _well_visited(visits: Floats) -> Ints:
    """For each shell its group of neighbours, counted from the top, with enough visits in each."""
    groups, group, held = np.zeros(len(visits), np.int64), 0, 0.0
    left = visits.sum()
    for shell in reversed(range(len(visits))):
        if min(held, left) >= FEWEST_VISITS:
            group, held = group + 1, 0.0
        groups[shell], held, left = group, held + visits[shell], left - visits[shell]
    return groups


@dataclass(frozen=True)
class Flux:
    """Running sums over every proposal, accepted or not."""

    edges: Floats  # (shells - 1,), rising; the end shells are open
    visits: Floats  # (shells,): proposals made from each
    flows: Floats  # (shells, shells): how many the unboosted rule would have let through

    @staticmethod
    def between(edges: Floats) -> Flux:
        return Flux(edges, np.zeros(len(edges) + 1), np.zeros((len(edges) + 1,) * 2))

    @staticmethod
    def around(log_posterior: Floats) -> Flux:
        """Thin shells across some draws of the posterior, and ever thicker ones below them."""
        low, high = np.quantile(log_posterior, 0.002) - 3, log_posterior.max() + 1
        fine, width = np.linspace(low, high, FINE_SHELLS, retstep=True)
        depths = width * np.cumsum(1.15 ** np.arange(1, COARSE_SHELLS))
        return Flux.between(np.append(low - depths[::-1], fine))

    def shell(self, log_posterior: Floats) -> Ints:
        return np.searchsorted(self.edges, log_posterior)

    def with_proposals(self, old: Floats, new: Floats, log_acceptance: Floats) -> Flux:
        """From each proposal's two log posteriors, and its full ratio without the boost."""
        shells, origin = len(self.visits), self.shell(old).ravel()
        pairs = origin * shells + self.shell(new).ravel()
        flows = np.bincount(pairs, np.exp(np.minimum(log_acceptance, 0)).ravel(), shells**2)
        return replace(
            self,
            visits=self.visits + np.bincount(origin, minlength=shells),
            flows=self.flows + flows.reshape(shells, shells),
        )

    def weights(self) -> tuple[Floats, tuple[float, ...]]:
        """Each shell's stationary mass over its observed mass, and the recursion's changes."""
        groups = _well_visited(self.visits)
        members = (groups == np.arange(groups[0] + 1)[:, None]) * 1.0
        visits = members @ self.visits
        transitions = members @ self.flows @ members.T / visits[:, None]
        transitions += np.diag(np.maximum(1 - transitions.sum(axis=1), 0))
        observed = visits / visits.sum()
        mass, changes = stationary(transitions, observed)
        return (mass / observed)[groups], changes
