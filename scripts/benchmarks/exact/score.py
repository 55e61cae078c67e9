"""True effective sample size: how many independent draws would be this accurate.

An autocorrelation estimate cannot see a missed mode or a bias. This score can,
because it compares a run's marginal CDFs with the exact ones.
"""

from collections.abc import Sequence

import numpy as np

from exact.target import REFERENCE_DRAWS, Array, Target

LEVELS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])
WORST_SHARE = 0.25


class Scorer:
    """Scores weighted samples on each coordinate and on the log-likelihood."""

    def __init__(self, target: Target) -> None:
        self.target = target
        reference = target.draw(REFERENCE_DRAWS, np.random.default_rng(0))
        self.quantiles = np.quantile(self._features(reference), LEVELS, axis=0)

    def _features(self, x: Array) -> Array:
        return np.column_stack([x, self.target.log_likelihood(x)])

    def squared_errors(self, x: Array, weights: Array | None = None) -> Array:
        """One error per feature; its expectation is 1/n for n independent draws."""
        features = self._features(x)
        cdf = np.array([np.average(features <= q, 0, weights) for q in self.quantiles])
        p = LEVELS[:, None]
        return ((cdf - p) ** 2 / (p * (1 - p))).mean(0)


def true_ess(runs: Sequence[Array]) -> float:
    """Pool `squared_errors` over seeds; the worst quarter of the features decides."""
    errors = np.sort(np.mean(runs, axis=0))
    return float(1 / errors[-max(1, round(WORST_SHARE * len(errors))) :].mean())
