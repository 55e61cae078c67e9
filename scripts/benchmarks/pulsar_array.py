"""A mock pulsar timing array in NumPy: is there a red process that all pulsars share?

python scripts/benchmarks/pulsar_array.py [PULSARS=3] [SEED=1]    # 70 pulsars: 141 parameters

Each pulsar has 130 arrival times, known white noise, a quadratic timing model that is projected
out, and power-law red noise in ten Fourier bins. Given the common amplitude the pulsars are
independent, so a grid gives the exact Bayes factor. It is also found from two separate runs, and
from a hypermodel: first with even prior odds, and then with odds that offset that first estimate.
"""

import sys

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import ptmpi

TIMES, BINS, YEARS = 130, 10, 12.0
YEAR = 365.25 * 86400
AMPLITUDES, INDICES, COMMON = (-20, -11), (0, 7), (-18, -13)  # uniform priors; amplitudes are log10
COMMON_INDEX = 13 / 3
COMMON_OF_THREE = -14.3  # the true amplitude with three pulsars
GRID = 90, 35, 100  # points across those three priors


def power_law(amplitude, index):
    """The variance of each sine and cosine, in square seconds: (...) -> (..., 2 * BINS)."""
    per_year = np.repeat(np.arange(1, BINS + 1), 2) / YEARS
    amplitude, index = np.asarray(amplitude)[..., None], np.asarray(index)[..., None]
    return 100.0**amplitude * per_year**-index * YEAR**2 / (12 * np.pi**2 * YEARS)


def simulate(rng, common):
    """A pulsar's Fourier basis and residuals, whitened and without the timing model, (m, 21)."""
    times, error = np.sort(rng.random(TIMES)), 10 ** rng.uniform(-6.7, -6.2)
    angles = 2 * np.pi * times[:, None] * np.arange(1, BINS + 1)
    basis = np.dstack([np.sin(angles), np.cos(angles)]).reshape(TIMES, -1) / error
    variances = power_law(rng.uniform(-16, -14), rng.uniform(1, 5)) + power_law(
        common, COMMON_INDEX
    )
    residuals = basis @ rng.normal(0, np.sqrt(variances)) + rng.normal(size=TIMES)
    kept = np.linalg.qr(np.vander(times, 3), mode="complete").Q[:, 3:]
    return kept.T @ np.c_[basis, residuals]


def mock_array(pulsars):
    """The products of each pulsar's columns, (pulsars, 21, 21), which are all that is needed."""
    rng = np.random.default_rng(0)
    # A weak signal's significance grows as its power times the root of the number of pulsars.
    common = COMMON_OF_THREE - np.log10(pulsars / 3) / 4
    return np.array([each.T @ each for each in (simulate(rng, common) for _ in range(pulsars))])


def log_likelihoods(products, variances):
    """Of each pulsar, by the Woodbury identity and without the Gaussian constant."""
    scales = np.sqrt(np.concatenate([variances, np.ones_like(variances[..., :1])], axis=-1))
    bordered = products * scales[..., None] * scales[..., None, :] + np.diag([1] * 2 * BINS + [0])
    diagonal = np.linalg.cholesky(bordered).diagonal(axis1=-2, axis2=-1)
    return -np.log(diagonal[..., :-1]).sum(axis=-1) - diagonal[..., -1] ** 2 / 2


def exact_log_evidences(products, grid=GRID):
    """Without and with the common process, by the midpoint rule."""
    amplitudes, indices, commons = (
        low + (high - low) * (np.arange(count) + 0.5) / count
        for (low, high), count in zip((AMPLITUDES, INDICES, COMMON), grid, strict=True)
    )
    own = power_law(*np.meshgrid(amplitudes, indices)).reshape(-1, 2 * BINS)
    without, *given = (
        sum(logsumexp(log_likelihoods(each, own + shared), b=1 / len(own)) for each in products)
        for shared in [0, *power_law(commons, COMMON_INDEX)]
    )
    return without, logsumexp(given, b=1 / len(given))


def model(pulsars="3", kind="common", log_weight="0"):
    """`kind` is "noise", "common" or "hyper", whose common model has this extra log prior odds."""
    products, priors = mock_array(int(pulsars)), {}
    for number in range(len(products)):
        priors |= {f"log10_A_{number}": AMPLITUDES, f"gamma_{number}": INDICES}
    priors["log10_A_common"] = COMMON[0] if kind == "noise" else COMMON
    priors["nmodel"] = {"noise": 0, "common": 1, "hyper": stats.randint(0, 2)}[kind]

    def log_likelihood(x):
        shared = x[:, -1:] * power_law(x[:, -2], COMMON_INDEX)
        variances = power_law(x[:, :-2:2], x[:, 1:-2:2]) + shared[:, None]
        return log_likelihoods(products, variances).sum(axis=1) + float(log_weight) * x[:, -1]

    return ptmpi.Model(log_likelihood, priors, vectorized=True)


def log_odds(result):
    """From the share of draws, with its error from the scatter of the walkers; and by weights."""
    shares = result.chains[..., -1].mean(axis=1)
    share, (points, weights) = shares.mean(), result.weighted()
    with np.errstate(divide="ignore", invalid="ignore"):
        error = stats.sem(shares) / (share * (1 - share))
        weighted = np.log(weights @ points[:, -1]) - np.log(weights @ (1 - points[:, -1]))
        return np.log(share) - np.log1p(-share), error, weighted


def main(pulsars="3", seed="1"):
    def run(*arguments):
        return ptmpi.sample(model(pulsars, *arguments), seed=int(seed), progress=False)

    def show(name, estimate, error, *runs):
        verdict = "converged" if all(each.converged for each in runs) else "NOT converged"
        calls = sum(each.evaluations for each in runs)
        print(
            f"{name:28} {estimate:7.3f} +/- {error:.3f}  {calls:>10,} calls, {verdict}", flush=True
        )

    without, with_common = exact_log_evidences(mock_array(int(pulsars)))
    print(f"{'exact ln B':28} {with_common - without:7.3f}", flush=True)
    noise, common = run("noise"), run("common")
    error = np.hypot(noise.log_evidence_error, common.log_evidence_error)
    show("two runs", common.log_evidence - noise.log_evidence, error, noise, common)
    log_weight = 0.0
    for _ in range(2):
        result = run("hyper", log_weight)
        by_share, error, by_weights = log_odds(result)
        show(f"hypermodel, log weight {log_weight:g}", by_share - log_weight, error, result)
        print(f"{'  from result.weighted()':28} {by_weights - log_weight:7.3f}", flush=True)
        log_weight = -np.clip(np.round(by_weights), -20, 20)


if __name__ == "__main__":
    main(*sys.argv[1:])
