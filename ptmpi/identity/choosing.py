"""Choose the stored points at which to test a model, at a small share of the run's cost."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.identity.probes import cold_points, latent_of, probes_at, spread_out, take
from ptmpi.identity.remapping import StoredRun
from ptmpi.model import Model
from ptmpi.model.tolerance import Tolerance
from ptmpi.options import Options
from ptmpi.record import Effort, Probes, Record
from ptmpi.walkers import concatenate

COMMON = 2  # probes that every rank evaluates; the rest are shared out
_FEWEST, _FEWEST_IF_CHEAP, _MOST = 16, 64, 512  # probes, beside one for each mode
_SHARE_OF_RUN = 0.02  # of the stored run's calls, and of its time
_SHARE_OF_MAX_TIME = 0.1
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0


@dataclass(frozen=True)
class Choice:
    probes: Probes  # to evaluate, the most telling first
    tolerance: Tolerance
    draws: Probes  # whose derived values are all known, even if NaN
    fresh: int = 0  # the last probes are fresh prior draws, to count the zeros among


def choose_probes(model: Model, stored: StoredRun | None, options: Options, ranks: int) -> Choice:
    """A few of each kind of probe in turn, as many as the run's cost justifies."""
    if stored is None or (fingerprint := stored.fingerprint) is None:
        latent = model.relabel(model.space.draw(np.random.default_rng(0), COMMON * (ranks > 1)))
        probes = probes_at(model, latent, np.full(len(latent), np.nan))
        return Choice(probes, Tolerance(0.0), take(probes, slice(0)))
    outcome, restart = stored.record.outcome, stored.restart
    count = _affordable(outcome.evaluations, outcome.effort, options, ranks)
    best, draws = _from_draws(model, stored.record, count)
    if not stored.map_has_moved:  # so the priors are the same, however a version states them
        best = replace(best, log_prior=model.log_prior(best.points))
    cold, hot = [], []
    if restart is not None:
        cold.append(probes_at(model, *cold_points(restart, count // 4)))
        finite = np.isfinite(restart.log_likelihood)
        rows = spread_out(restart.latent[finite], count // 8)
        hot.append(
            probes_at(model, restart.latent[finite][rows], restart.log_likelihood[finite][rows])
        )
    best = take(best, ~np.isnan(best.latent[:, 0]))
    kinds = [*cold, *filter(None, (fingerprint.modes, fingerprint.zeros)), fingerprint.prior, *hot]
    turns = np.concatenate([np.arange(len(kind.points)) for kind in kinds])
    probes = concatenate([best, take(concatenate(kinds), np.argsort(turns, kind="stable")[:count])])

    tolerance = Tolerance.without_peak(probes.log_likelihood)
    top = concatenate([best, *cold]).log_likelihood
    if restart is not None and restart.betas[0] == 1 and len(top):
        tolerance = Tolerance(float(top.max()))
    fresh = model.space.draw(np.random.default_rng(0), count * (fingerprint.zero_share > 0))
    probes = concatenate([probes, probes_at(model, fresh, np.full(len(fresh), np.nan))])
    return Choice(probes, tolerance, draws, len(fresh))


def _affordable(evaluations: int, effort: Effort, options: Options, ranks: int) -> int:
    seconds = min(_SHARE_OF_RUN * effort.wall, _MOST_SECONDS)
    if options.max_time is not None:
        seconds = min(seconds, _SHARE_OF_MAX_TIME * options.max_time)
    in_time = ranks * max(seconds, _LEAST_SECONDS) * evaluations / max(effort.likelihood, 1e-9)
    wanted = np.clip(_SHARE_OF_RUN * evaluations, _FEWEST_IF_CHEAP, _MOST)
    return int(min(wanted, max(in_time, _FEWEST, ranks)))


def _from_draws(model: Model, record: Record, count: int) -> tuple[Probes, Probes]:
    """The best fit and the best draw of each mode; and those draws with others from all over."""
    best: dict[int, Probes] = {}
    spread = probes_at(model, np.empty((0, model.dim)), np.empty(0))
    for draws in record.read_draws():
        points, labels = draws.points.reshape(-1, model.dim), draws.mode.ravel()
        derived = draws.derived.reshape(len(points), draws.derived.shape[-1])
        rows = Probes(
            points, points, draws.log_likelihood.ravel(), draws.log_prior.ravel(), derived
        )
        for label in np.unique(labels).tolist():
            values = np.where(labels == label, rows.log_likelihood, -np.inf)
            top = take(rows, values.argmax(0, keepdims=True))
            if label not in best or top.log_likelihood > best[label].log_likelihood:
                best[label] = top
        spread = concatenate(
            [spread, take(rows, slice(None, None, 1 + len(points) // (4 * count)))]
        )
        spread = take(spread, slice(None, None, 1 + len(spread.points) // (16 * count)))
    tops = [take(spread, slice(0)), *best.values()]
    spread = concatenate([*tops, take(spread, spread_out(spread.points, count))])
    if (fit := record.outcome.best_fit) is not None:
        values = np.array([[fit.log_likelihood], [fit.log_posterior - fit.log_likelihood]])
        unknown = np.full((1, len(model.derived_parameters)), np.nan)
        tops.append(Probes(fit.point[None], fit.point[None], values[0], values[1], unknown))
    found = concatenate(tops)
    return replace(found, latent=latent_of(model, found.points)), spread
