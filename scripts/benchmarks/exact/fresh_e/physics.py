"""Posteriors from particle physics and quantum error correction."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp

from exact.target import Target
from exact.tools import binary_code, choose, log_normal, numbered


def wilson(operators=10, channels=11):
    """An effective field theory's coefficients, from event counts near the Standard Model's. A
    rate is the square of an amplitude, so new physics may also reverse any set of amplitudes.
    Truth: the counts' roots are linear given the amplitudes' signs, which are enumerated."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 1.0, (channels, operators))
    noise = 0.5 / np.sqrt(rng.uniform(150, 1500, channels))  # of the root of a Poisson count
    y = rng.normal(np.abs(1 + loadings @ rng.normal(0, 0.06, operators)), noise)

    def amplitudes(x):
        return 1 + x @ loadings.T

    # Every root is over ten errors from zero, so no sign's normal reaches into the other's half.
    shifts = np.array(list(product([1, -1], repeat=channels))) * y - 1
    table = stats.multivariate_normal(cov=loadings @ loadings.T + np.diag(noise**2)).logpdf(shifts)
    gain = loadings.T / noise**2
    covariance = np.linalg.inv(np.eye(operators) + gain @ loadings)

    def draw(n, rng):
        centres = shifts[choose(table, n, rng)] @ gain.T @ covariance
        return centres + rng.multivariate_normal(np.zeros(operators), covariance, n)

    return Target(
        log_likelihood=lambda x: log_normal(y, np.abs(amplitudes(x)), noise).sum(axis=1),
        priors=numbered("c", [stats.norm()] * operators),
        log_z=logsumexp(table),
        draw=draw,
        label=lambda x: binary_code(amplitudes(x) < 0),
    )


def surface_code(side=5, misread=1e-4, fired=(1, 3, 4, 6, 8, 9, 11)):
    """The bit flips on a rotated surface code, from its parity checks, which are seldom misread.
    The patterns that fit fall into two logical classes, which differ by a string across the whole
    code. Truth: enumeration of the syndromes, one qubit at a time."""
    qubits = side**2
    rates = np.random.default_rng(0).uniform(0.03, 0.12, qubits)
    row, column = np.divmod(np.arange(qubits), side)
    plaquettes = [(r, c) for r in range(side - 1) for c in range(-1, side) if (r + c) % 2]
    checks = np.array(
        [np.isin(row - r, (0, 1)) & np.isin(column - c, (0, 1)) for r, c in plaquettes]
    )
    toggles, syndromes = binary_code(checks.T), np.arange(2 ** len(checks))
    wrong = (syndromes[:, None] >> np.arange(len(checks)) & 1) != np.isin(range(len(checks)), fired)
    readout = np.where(wrong, np.log(misread), np.log1p(-misread)).sum(axis=1)

    def branches(k, syndrome):
        """The log chances of a syndrome after qubit k, with it flipped and with it intact."""
        flipped = np.log(rates[k]) + chances[k][syndrome ^ toggles[k]]
        return flipped, np.log1p(-rates[k]) + chances[k][syndrome]

    chances = [np.where(syndromes == 0, 0, -np.inf)]
    for k in range(qubits):
        chances.append(np.logaddexp(*branches(k, syndromes)))

    def draw(n, rng):
        syndrome, flips = choose(chances[-1] + readout, n, rng), np.zeros((n, qubits))
        for k in range(qubits)[::-1]:
            flips[:, k] = rng.random(n) < expit(np.subtract(*branches(k, syndrome)))
            syndrome = syndrome ^ toggles[k] * flips[:, k].astype(int)
        return flips

    return Target(
        log_likelihood=lambda x: readout[np.bitwise_xor.reduce(x.astype(int) * toggles, axis=1)],
        priors=numbered("flip", [stats.bernoulli(rate) for rate in rates]),
        log_z=logsumexp(chances[-1] + readout),
        draw=draw,
        label=lambda x: x[:, :side].sum(axis=1).astype(int) % 2,
    )
