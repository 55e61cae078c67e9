"""How far a run is from the exact answer, and whether that makes it wrong."""

import numpy as np
from scipy.spatial import cKDTree

EXACT_DRAWS = 100_000
PROBES = 5000  # enough to tell a missed mass of 2.5% from 2%
LEVELS = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])
# A run is wrong beyond any of these. For ln Z, it must pass both the nats and the stated errors.
WRONG_MASS, WRONG_CDF, WRONG_NATS, WRONG_STATED_ERRORS = 0.02, 0.06, 0.05, 4


def _cdf(ordered, values):
    return np.searchsorted(ordered, values, side="right") / len(ordered)


def _marginal_errors(got, want):
    """From sorted values: the worst CDF error, the mass beyond the run's range, and the mean
    squared CDF error, scaled so that n independent draws give 1/n."""
    values = want[:: len(want) // 500]
    worst = np.abs(_cdf(got, values) - _cdf(want, values)).max()
    beyond = np.mean((want < got[0]) | (want > got[-1]))
    values = want[(LEVELS * len(want)).astype(int)]
    p = _cdf(want, values)
    usable = p * (1 - p) > 0.01
    squared = (_cdf(got, values) - p)[usable] ** 2 / (p * (1 - p))[usable]
    return worst, beyond, squared.mean() if usable.any() else 0.0


def _missed_by_label(label, exact, result):
    """The mass of the labels that have under a tenth of their share, where that is not chance."""
    labels, counts = np.unique(label(exact), return_counts=True)
    seen = dict(zip(*np.unique(label(result.samples), return_counts=True), strict=True))
    want = counts / len(exact)
    have = np.array([seen.get(each, 0) for each in labels]) / len(result.samples)
    return want[(have < 0.1 * want) & (want * result.ess > 5)].sum()


def _missed_by_distance(exact, samples):
    """The share of exact draws that are much further from the run's samples than from as many other
    exact draws. Distances are to the eighth nearest, as the nearest is too noisy in 2-D."""
    samples = samples[:: max(1, len(samples) // 4000)]
    probes, others = exact[:PROBES], exact[PROBES : PROBES + len(samples)]
    scale = others.std(axis=0)
    ours, theirs = (cKDTree(x / scale).query(probes / scale, k=[8])[0] for x in (samples, others))
    return (ours > 2.5 * np.maximum(theirs, np.median(theirs))).mean()


def compare(target, exact, result, by_distance=False):
    """A result's errors against `exact` draws. `by_distance` also looks for missed mass by nearest
    neighbours, which needs continuous parameters."""
    columns = zip(np.sort(result.samples, axis=0).T, np.sort(exact, axis=0).T, strict=True)
    worst, beyond, squared = np.array([_marginal_errors(*pair) for pair in columns]).T
    missed = beyond.max()
    if target.label:
        missed = max(missed, _missed_by_label(target.label, exact, result))
    if by_distance:
        missed = max(missed, _missed_by_distance(exact, result.samples))
    # An evidence of None becomes NaN, which is wrong.
    log_z, stated = np.array([result.log_evidence, result.log_evidence_error], dtype=float)
    error = log_z - target.log_z
    right_evidence = abs(error) <= max(WRONG_NATS, WRONG_STATED_ERRORS * stated)
    return {
        "wrong": bool(missed > WRONG_MASS or worst.max() > WRONG_CDF or not right_evidence),
        "missed": float(missed),
        "cdf_error": float(worst.max()),
        "squared": squared.tolist(),
        "log_z_error": float(error),
        "stated_error": float(stated),
        "ess": float(result.ess),
        "modes": len(result.modes),
    }
