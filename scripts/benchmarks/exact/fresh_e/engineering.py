"""Posteriors from emissions monitoring, sensor networks and reliability."""

import numpy as np
from scipy import stats

from exact.grids import on_star
from exact.target import Target
from exact.tools import (
    binary_code,
    choose,
    choose_in_rows,
    importance,
    in_pieces,
    log_normal,
    midpoints,
    numbered,
)


def methane(total=32.5, noise=0.3, step=0.01):
    """The emissions of 20 wells and four tanks, from an aircraft's measurement of their sum, which
    is half again the inventory's. Either every well leaks more, or one tank is a super-emitter.
    Truth: the log-normal priors are convolved on a grid, and sampled backwards."""
    wells = [stats.lognorm(0.35)] * 20
    tanks = [
        stats.lognorm(s, scale=m) for s, m in [(0.8, 0.2), (1, 0.08), (1.15, 0.03), (1.3, 0.02)]
    ]
    laws, sums = wells + tanks, np.arange(0, total + 8 * noise, step)
    edges = np.append(sums, sums[-1] + step) - step / 2
    tails = [tail[tail > 1e-14] for tail in (law.sf(edges) for law in laws)]
    masses, partial = [-np.diff(tail) for tail in tails], [1.0 * (sums == 0)]
    for mass in masses:
        partial.append(np.convolve(partial[-1], mass)[: len(sums)])
    last = partial.pop() * stats.norm.pdf(total, sums, noise)

    def draw(n, rng):
        columns = []
        with np.errstate(divide="ignore"):  # sums that cannot be reached
            left = choose(np.log(last), n, rng)
            for k in range(len(laws))[::-1]:
                distinct, rows = np.unique(left, return_inverse=True)
                rest = distinct[:, None] - np.arange(len(masses[k]))
                cell = choose_in_rows(np.log(masses[k] * partial[k][rest] * (rest >= 0)), rows, rng)
                columns.insert(0, laws[k].isf(tails[k][cell] - masses[k][cell] * rng.random(n)))
                left = left - cell
        return np.column_stack(columns)

    return Target(
        log_likelihood=lambda x: log_normal(total, x.sum(axis=1), noise),
        priors=numbered("well", wells) | numbered("tank", tanks),
        log_z=np.log(last.sum()),
        draw=draw,
        label=lambda x: binary_code(x[:, len(wells) :] > 4),
    )


def sensors(noise=0.015, radius=0.8, spread=2.5, count=300_000):
    """The places of seven sensors, each with ranges to the two before it, starting from two
    anchors. No other pair made contact, which is likelier at a distance. The network can fold
    along any link. Truth: importance sampling of the ranges and of the side that each falls on."""
    rng = np.random.default_rng(0)
    true = np.array(
        [-0.5, 0.5, 0.1 + 0.7j, 1.2 + 0.8j, 0.8 + 1.7j, 2 + 1.5j, 1.9 + 2.3j, 3 + 1.9j, 2.8 + 2.9j]
    )
    size, (i, j) = len(true) - 2, np.triu_indices(len(true), 3)

    def ranges(places):
        """To the last but one and to the last, shape (n, 2, sensors)."""
        return np.abs(places[:, None, 2:] - np.stack([places[:, :-2], places[:, 1:-1]], axis=1))

    def placed(x):
        return np.hstack([np.tile(true[:2], (len(x), 1)), x[:, :size] + 1j * x[:, size:]])

    def silence(places):
        distances = np.abs(places[:, i] - places[:, j])
        return np.log(-np.expm1(-0.5 * (distances / radius) ** 2)).sum(axis=1)

    def log_likelihood(x):
        places = placed(x)
        return silence(places) + log_normal(measured, ranges(places), noise).sum(axis=(1, 2))

    def trilaterated(folds):
        """Places from noisy ranges, and last their log weight, which includes the Jacobian."""
        lengths = rng.normal(measured, noise, (len(folds), 2, size))
        places, log_weight = placed(np.zeros((len(folds), 2 * size))), 0.0
        for k, (far, near) in enumerate(lengths.T):
            link = places[:, k + 1] - places[:, k]
            base = np.abs(link)
            along = (far**2 - near**2 + base**2) / (2 * base)
            across, side = np.sqrt(far**2 - along**2), 1 - 2 * (folds >> k & 1)
            places[:, k + 2] = places[:, k] + (along + 1j * side * across) * link / base
            log_weight += np.log(far * near / (base * across))
        x = np.hstack([places[:, 2:].real, places[:, 2:].imag])
        return np.column_stack([x, log_weight + silence(places) + log_normal(x, 0, spread).sum(1)])

    measured = rng.normal(ranges(true[None])[0], noise)
    pilot = np.exp(trilaterated(np.arange(2**size).repeat(100))[:, -1]).reshape(2**size, -1)
    shares = 0.95 * pilot.sum(axis=1) / pilot.sum() + 0.05 / 2**size
    folds = rng.choice(2**size, count, p=shares)
    sample = in_pieces(trilaterated, folds)
    log_z, draw, ess = importance(sample[:, :-1], sample[:, -1] - np.log(shares[folds]))

    def label(x):
        links = np.diff(placed(x))
        return binary_code((links[:, 1:] / links[:, :-1]).imag < 0)

    priors = [stats.norm(0, spread)] * size
    priors = numbered("east", priors) | numbered("north", priors)
    return Target(log_likelihood, priors, log_z, draw, label, truth_ess=ess)


def breakdown(batches=10, specimens=5, shape=0.5, cells=(80, 70, 300)):
    """Weibull times to an insulation's breakdown, with a threshold for each batch. The hazard
    falls, so the likelihood is infinite where a threshold meets its batch's first failure, and zero
    beyond. Truth: a grid of the shape and scale, given which each log gap lies on a grid."""
    rng, shapes, scales, latest = np.random.default_rng(0), (0.2, 5.0), (0.02, 20.0), 4.0
    times = rng.uniform(1, 3, (batches, 1)) + rng.weibull(shape, (batches, specimens))
    first = times.min(axis=1)

    def log_likelihood(x):
        ages = (times - x[:, 2:, None]).reshape(len(x), -1) / x[:, 1:2]
        logs = np.log(np.where(ages > 0, ages, 1))
        terms = np.log(x[:, :1] / x[:, 1:2]) + (x[:, :1] - 1) * logs - np.exp(x[:, :1] * logs)
        return np.where((ages > 0).all(axis=1), terms.sum(axis=1), -np.inf)

    box = np.log([shapes, scales])
    log_shape, log_scale = (midpoints(*each, n) for each, n in zip(box, cells[:2], strict=True))
    power, log_gap = np.exp(log_shape)[:, None, None], midpoints(-30, 0, cells[2])

    def table(batch):
        """On the axes (shape and scale, log gap), where the gap is a share of the first time."""
        gap, log_rate = batch.min() * np.exp(log_gap), -power * log_scale[:, None]
        ages = (batch - batch.min())[:, None] + gap
        hazards = specimens * (np.log(power) + log_rate) + (power - 1) * np.log(ages).sum(axis=0)
        exposure = np.exp(log_rate) * (ages**power).sum(axis=1, keepdims=True)
        return (hazards - exposure + np.log(gap / latest)).reshape(-1, len(gap))

    pairs = np.arange(cells[0] * cells[1])
    log_mass, one = on_star(pairs, log_gap, [table(batch) for batch in times])

    def draw(n, rng):
        x = one(n, rng)
        cell = np.column_stack(np.divmod(np.rint(x[:, 0]), cells[1]))
        shared = box[:, 0] + np.ptp(box, axis=1) * (cell + rng.random((n, 2))) / cells[:2]
        return np.hstack([np.exp(shared), -first * np.expm1(x[:, 1:])])

    return Target(
        log_likelihood=log_likelihood,
        priors={"shape": stats.loguniform(*shapes), "scale": stats.loguniform(*scales)}
        | numbered("threshold", [(0, latest)] * batches),
        log_z=log_mass - np.log(len(pairs)),
        draw=draw,
    )
