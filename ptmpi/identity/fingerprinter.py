"""Keep the model's fingerprint up to date as the run goes on, and repeat calls in the posterior."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import ModelError
from ptmpi.executor import Executor
from ptmpi.identity.comparing import require_repeatable, without_timeouts
from ptmpi.identity.probes import cold_points, nearest, probes_at, spread_out, take
from ptmpi.model import Evaluation
from ptmpi.model.checking import REPEATS
from ptmpi.model.returns import is_zero
from ptmpi.model.tolerance import Tolerance
from ptmpi.phases import machine
from ptmpi.phases.restart import to_restart
from ptmpi.phases.state import SamplerState
from ptmpi.record import ModelFingerprint, Probes, Restart
from ptmpi.walkers import concatenate

_GROWTH = 2  # of the run's calls, from one update to the next
_SHARE_OF_RUN = 0.005  # of its calls, for each kind of probe
_FEWEST, _FEWEST_IF_CHEAP, _MOST = 8, 32, 128  # probes of each kind
_CHEAP_SECONDS, _MOST_SECONDS = 0.5, 20.0  # for each kind
_FEWEST_REPEATS, _MOST_REPEATS = 2, 8


class Fingerprinter:
    def __init__(
        self, executor: Executor, stored: ModelFingerprint | None, is_saved: bool, deadline: float
    ) -> None:
        self.fingerprint = stored
        self.rows = 0  # evaluated here, which is no progress of the run
        self._executor, self._is_saved, self._deadline = executor, is_saved, deadline
        self._evaluator, self._model = executor.evaluator, executor.problem.model

    def update(self, state: SamplerState | None, *, is_last: bool = False) -> None:
        """If it is due, and there is time for it. The other ranks must be idle."""
        calls = 0 if state is None else machine.last_outcome(state).evaluations
        old = self.fingerprint
        if old is not None and calls <= old.evaluations * (1 if is_last else _GROWTH):
            return
        seconds_per_call = max(self._executor.cost.seconds_per_row, 1e-9)
        rate, cheap = self._executor.size / seconds_per_call, _CHEAP_SECONDS / seconds_per_call
        fewest = np.clip(_CHEAP_SECONDS * rate, _FEWEST, _FEWEST_IF_CHEAP)
        most = np.clip(_MOST_SECONDS * rate, _FEWEST, _MOST)
        count = int(np.clip(_SHARE_OF_RUN * calls, fewest, most)) if self._is_saved else 0
        repeats = int(np.clip(cheap, _FEWEST_REPEATS, _MOST_REPEATS))
        seconds = 3 * count / rate + repeats * seconds_per_call
        if old is not None and seconds > max(self._deadline - time.monotonic(), _CHEAP_SECONDS):
            return
        rows, restart = self._executor.counts().rows, None if state is None else to_restart(state)
        new = ModelFingerprint(
            self._prior(count),
            log_evidence_offset=self._model.log_evidence_offset,
            evaluations=calls,
        )
        if restart is not None:
            self._repeat(restart, repeats)
            modes = restart.mode_latent[spread_out(restart.mode_latent, count)]
            zeros, peaks = self._zeros(restart, count), self._probe(modes)
            new = replace(new, zeros=zeros, modes=self._with_derived(peaks, len(modes)))
        self.fingerprint = new
        self.rows += self._executor.counts().rows - rows

    def _prior(self, count: int) -> Probes:
        old = [] if self.fingerprint is None else [self.fingerprint.prior]
        known = sum(len(part.points) for part in old)
        latent = self._model.space.draw(np.random.default_rng(known + 1), max(count - known, 0))
        new = self._probe(self._model.relabel(latent))
        new = take(new, np.argsort(-new.log_likelihood, kind="stable"))
        return concatenate([*old, self._with_derived(new, 0 if known else REPEATS)])

    def _zeros(self, restart: Restart, count: int) -> Probes:
        """Half of them border on the posterior, and half are from all over the prior.

        They are evaluated again, since a zero may have been a passing failure.
        """
        old = self.fingerprint and self.fingerprint.zeros
        met = self._executor.counts().zeros.reshape(-1, self._model.dim)
        latent = np.vstack([old.latent, met]) if old else met
        cold, _ = cold_points(restart, count // 2)
        rows = spread_out(latent, count // 2)
        if len(rows) and len(cold):
            turns = np.argsort(np.r_[: len(rows), : len(cold)], kind="stable")
            rows = np.append(rows, nearest(latent, cold, cold))[turns]
        found = self._probe(latent[list(dict.fromkeys(rows.tolist()))])
        return take(found, is_zero(found.log_likelihood) & np.isfinite(found.points).all(axis=1))

    def _repeat(self, restart: Restart, count: int) -> None:
        """Noise, and other data on one rank, can hide in the huge values far from the posterior."""
        latent, values = cold_points(restart, count)
        tolerance = Tolerance.without_peak(np.append(restart.log_likelihood, values))
        if restart.betas[0] == 1:
            tolerance = Tolerance(values.max(initial=-np.inf))
        timeouts = self._executor.counts().timeouts
        answers = self._executor.evaluate_on_each(latent)
        timeouts = self._executor.counts().timeouts - timeouts
        found = [without_timeouts(answer.log_likelihood, timeouts) for answer in answers]
        # The run's own values come last, since any rank may have computed them.
        for rank, other in [*enumerate(found), (0, values)]:
            for row in np.flatnonzero(tolerance.exceeded(found[0], other))[:1]:
                require_repeatable(self._evaluator, latent, row, other[row], rank, tolerance)

    def _probe(self, latent: Floats) -> Probes:
        values, timeouts = np.empty(len(latent)), self._executor.counts().timeouts

        def keep(rows: Ints, found: Evaluation) -> None:
            values[rows] = found.log_likelihood

        self._executor.evaluate(latent, np.arange(len(latent)), keep, lambda: True)
        known = without_timeouts(values, self._executor.counts().timeouts - timeouts)
        with self._evaluator.inside_model():
            return take(probes_at(self._model, latent, known), ~np.isnan(known))

    def _with_derived(self, probes: Probes, count: int) -> Probes:
        """For the first `count`. A derived parameter need be defined only in the posterior."""
        rows = np.flatnonzero(~is_zero(probes.log_likelihood[:count]))
        with suppress(ModelError), self._evaluator.inside_model():
            probes.derived[rows] = self._model.derive(probes.points[rows])
        return probes
