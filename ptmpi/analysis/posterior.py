"""A run's record as the arrays and figures that people ask for. Draws are read on first use."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ptmpi.analysis.bounds import FEWEST_DRAWS, PriorEffect, prior_effects
from ptmpi.analysis.combinations import Combination, combinations
from ptmpi.analysis.diagnostics import Diagnostics, diagnose
from ptmpi.analysis.discrete import Probability, probabilities
from ptmpi.analysis.goodness import ChiSquared, chi_squared
from ptmpi.analysis.intervals import Interval, intervals
from ptmpi.analysis.modes import Mode, describe_modes, require_mode
from ptmpi.analysis.thinning import Thinned, number_modes, thin
from ptmpi.arrays import Floats, Ints
from ptmpi.record import Record

NOTABLE_WEIGHT = 0.02  # lighter modes are listed, but hardly move the overall figures


class Posterior:
    """The numbers of a `Result`. Flat arrays share one order: walker by walker."""

    def __init__(self, record: Record, folder: Path | None = None) -> None:
        job, outcome = record.job, record.outcome
        self.record = record
        self.folder = folder
        self.names = [parameter.name for parameter in job.parameters]
        self.columns = job.parameters + job.derived
        self.fixed = job.fixed
        self.seed = job.seed
        self.status = outcome.status
        self.converged = outcome.status == "converged" and outcome.converged
        self.checks = outcome.checks
        self.ess = outcome.ess
        self.evaluations = outcome.evaluations
        self.log_evidence = outcome.log_evidence
        self.log_evidence_error = outcome.log_evidence_error
        self.best_fit = outcome.best_fit
        self._effects: dict[int | None, list[PriorEffect]] = {}  # by mode, once asked for

    def _joined(self, field: str, *trailing: int) -> Floats:
        """One field of `Draws` over all rounds, shaped (walkers, n, *trailing)."""
        rounds = [getattr(draws, field) for draws in self.record.read_draws()]
        return np.concatenate(rounds, axis=1) if rounds else np.empty((0, 0, *trailing))

    @cached_property
    def chains(self) -> Floats:
        """The draws at T=1, shaped (walkers, n, dim)."""
        return self._joined("points", len(self.names))

    @property
    def samples(self) -> Floats:
        """The draws at T=1, of equal weight and without warm-up, shaped (n, dim)."""
        return self.chains.reshape(-1, len(self.names))

    @cached_property
    def log_likelihood(self) -> Floats:
        return self._joined("log_likelihood").ravel()

    @cached_property
    def log_prior(self) -> Floats:
        return self._joined("log_prior").ravel()

    @cached_property
    def derived(self) -> dict[str, Floats]:
        """Each derived parameter at `samples`."""
        derived = self.record.job.derived
        values = self._joined("derived", len(derived))
        return {each.name: values[..., column].ravel() for column, each in enumerate(derived)}

    @cached_property
    def mode_numbers(self) -> Ints:
        """The `number` of each sample's mode; 0 if it is in none that is listed."""
        return number_modes(self._joined("mode").ravel(), self.record.outcome.modes)

    def weighted(self) -> tuple[Floats, Floats]:
        """Every point that the reweighting can use, (m, dim), and weights that sum to one."""
        dim = len(self.names)
        points, weights = [np.empty((0, dim))], [np.empty(0)]
        for draws in self.record.read_draws():
            points += [draws.points.reshape(-1, dim), draws.extra_points.reshape(-1, dim)]
            weights += [draws.weights.ravel(), draws.extra_weights]
        joined = np.concatenate(weights)
        return np.concatenate(points), joined / (joined.sum() or 1)

    def diagnostics(self) -> Diagnostics:
        """The customary chain checks, from every kept draw."""
        log_likelihood = self.log_likelihood.reshape(self.chains.shape[:2])
        return diagnose(self.record, self.chains.transpose(2, 0, 1), log_likelihood)

    @cached_property
    def thinned(self) -> Thinned:
        """A sample of bounded size, from which the summary and the plots are made."""
        return thin(self.record)

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Median and intervals of each free and derived parameter, over all modes."""
        return intervals(self.thinned.sample.values, self.columns)

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The separate peaks, heaviest first."""
        return describe_modes(self.record, self.thinned)

    def _effects_in(self, mode: int | None) -> list[PriorEffect]:
        """With None, in the whole posterior."""
        if mode not in self._effects and self.record.outcome.phase == "sampling":
            sample = self.thinned.by_mode[mode] if mode else self.thinned.sample
            ess = self.ess * (self.modes[mode - 1].weight if mode else 1)
            self._effects[mode] = prior_effects(sample, self.record.job.parameters, ess)
        return self._effects.get(mode, [])

    @cached_property
    def prior_effects(self) -> list[PriorEffect]:
        """Parameters that press on a bound or fill their prior, overall or in a notable mode."""
        overall = self._effects_in(None)
        return overall + [
            replace(each, mode=mode.number)
            for mode in self.sampled_modes(NOTABLE_WEIGHT)
            for each in self._effects_in(mode.number)
            if each not in overall
        ]

    def limits(self, mode: int | None = None) -> dict[str, tuple[str, float]]:
        """The 95% limit, such as ("<", 0.3), of each parameter that presses on a bound."""
        require_mode(mode, self.modes)
        own = self.intervals if mode is None else self.modes[mode - 1].intervals
        return {
            each.name: ("<", own[each.name].upper_limit)
            if each.kind == "lower"
            else (">", own[each.name].lower_limit)
            for each in self._effects_in(mode)
            if each.bound is not None and each.name not in self.probabilities
        }

    @property
    def _has_enough_draws(self) -> bool:
        return self.record.outcome.phase == "sampling" and self.thinned.draws >= FEWEST_DRAWS

    @cached_property
    def probabilities(self) -> dict[str, list[Probability]]:
        """For each discrete parameter, free or derived, those of the values that were drawn."""
        if not self._has_enough_draws:
            return {}
        columns = zip(self.columns, self.thinned.sample.values.T, strict=True)
        found = {each.name: probabilities(self.thinned.as_chains(v)) for each, v in columns}
        # A derived parameter with one value is a constant, but a free one has ruled out the rest.
        fewest = {name: 1 if name in self.names else 2 for name in found}
        return {name: own for name, own in found.items() if len(own) >= fewest[name]}

    @cached_property
    def combinations(self) -> list[Combination]:
        """Sums and products that are far better measured than their terms, in the heaviest mode."""
        mode = self.modes[0].number if len(self.modes) > 1 else None
        values = (self.thinned.by_mode[mode] if mode else self.thinned.sample).values
        free = [i for i, name in enumerate(self.names) if name not in self.probabilities]
        if not self._has_enough_draws or len(values) < FEWEST_DRAWS or len(free) < 2:
            return []
        return combinations(values[:, free], [self.columns[i] for i in free], mode)

    @cached_property
    def chi_squared(self) -> list[ChiSquared]:
        """Of the best fit, for each of the model's curves that has data and errors."""
        return chi_squared(self.record.curves)

    @cached_property
    def best_log_likelihood(self) -> float | None:
        """The highest among the best fit and the draws."""
        at_fit = self.best_fit.log_likelihood if self.best_fit else -np.inf
        best = max(at_fit, self.thinned.highest_log_likelihood)
        return best if best > -np.inf else None

    def sampled_modes(self, least_weight: float = 0) -> list[Mode]:
        """The modes to show on their own. One with every draw would only repeat the whole."""
        modes = [mode for mode in self.modes if mode.quotable and mode.weight >= least_weight]
        return [mode for mode in modes if mode.draws < self.thinned.draws]
