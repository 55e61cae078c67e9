"""Ten posteriors from applied modelling, written without sight of the sampler.

The sampler has since been mended on them, so they are no longer a held-out test.
"""

from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import exprel, gammaln, i0e, logsumexp

import ptmpi
from exact.target import Target
from exact.tools import (
    LinearModel,
    binary_code,
    choose,
    choose_in_rows,
    importance,
    in_pieces,
    log_normal,
    midpoints,
    numbered,
    on_grid,
    one_peak,
    ordering,
    within_cells,
)


def _wrapped(angles):
    return (angles + np.pi) % (2 * np.pi) - np.pi


def changepoints(bins=120, shape=2.0, scale=15.0):
    """Poisson counts with three unordered integer change points, too few to explain both a burst
    and a gap beside the step. Truth: the rates are conjugate, and the places are enumerated."""
    counts = np.random.default_rng(1).poisson(np.where(np.arange(bins) < 50, 20, 30))
    counts[17:19], counts[93:96] = (53, 51), (9, 10, 8)
    totals = np.append(0, np.cumsum(counts))

    def segments(places):
        edges = np.pad(np.sort(places, axis=1), [(0, 0), (1, 1)], constant_values=(0, bins))
        return np.diff(totals[edges.astype(int)]), np.diff(edges)

    def log_likelihood(x):
        events, lengths = segments(x[:, :3])
        return (events * np.log(x[:, 3:]) - lengths * x[:, 3:]).sum(axis=1)

    every = 1 + np.indices((bins - 1,) * 3).reshape(3, -1).T

    def marginal(places):
        events, lengths = segments(places)
        terms = gammaln(shape + events) - (shape + events) * np.log(lengths + 1 / scale)
        return (terms - gammaln(shape) - shape * np.log(scale)).sum(axis=1)

    table = in_pieces(marginal, every)

    def draw(n, rng):
        places = every[choose(table, n, rng)]
        events, lengths = segments(places)
        return np.hstack([places, rng.gamma(shape + events, 1 / (lengths + 1 / scale))])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("place", [stats.randint(1, bins)] * 3)
        | numbered("rate", [stats.gamma(shape, scale=scale)] * 4),
        log_z=logsumexp(table) - np.log(len(every)),
        draw=draw,
        label=lambda x: 2 * ordering(x[:, :3]) + (x[:, :3].max(axis=1) > 80),
    )


def factors(rows=500):
    """Factor analysis of six variables with two free columns of loadings, which may be rotated or
    reflected at will. Truth: triangular loadings by importance sampling, then a random rotation."""
    true = np.array([[0.9, 0], [0.2, 0.8], [0.7, 0.4], [-0.5, 0.7], [0.6, -0.6], [0.1, 0.9]])
    rng = np.random.default_rng(2)
    y = rng.standard_normal((rows, 2)) @ true.T + 0.45 * rng.standard_normal((rows, 6))
    scatter = y.T @ y / rows

    def log_likelihood(x):
        u, v, precision = x[:, :6], x[:, 6:12], np.exp(-2 * x[:, 12:])
        pu, pv = u * precision, v * precision
        a, b, c = 1 + (u * pu).sum(1), (u * pv).sum(1), 1 + (v * pv).sum(1)
        su, sv, determinant = pu @ scatter, pv @ scatter, a * c - b * b
        explained = c * (su * pu).sum(1) - 2 * b * (su * pv).sum(1) + a * (sv * pv).sum(1)
        trace = precision @ np.diag(scatter) - explained / determinant  # by Woodbury's identity
        return -rows / 2 * (trace + np.log(determinant) + 2 * x[:, 12:].sum(1))

    def triangular(free):
        x = np.insert(free, 6, 0, axis=1)
        log_prior = log_normal(x[:, :12], 0, 1).sum(1) + log_normal(x[:, 12:], -0.7, 0.5).sum(1)
        volume = 4 * np.pi * np.abs(x[:, 0])  # polar coordinates, and the reflection
        value = log_likelihood(x) + log_prior + np.log(volume)
        return np.where((x[:, 0] > 0) & (x[:, 7] > 0), value, -np.inf)

    start = np.concatenate([true[:, 0], true[1:, 1], np.full(6, np.log(0.45))])
    log_z, one, size = one_peak(triangular, start, np.full(17, 0.04))

    def draw(n, rng):
        x = np.insert(one(n, rng), 6, 0, axis=1)
        loadings = x[:, :6] + 1j * rng.choice([-1, 1], (n, 1)) * x[:, 6:12]
        loadings *= np.exp(2j * np.pi * rng.random((n, 1)))
        return np.hstack([loadings.real, loadings.imag, x[:, 12:]])

    def label(x):
        return binary_code(
            np.column_stack([x[:, 0], x[:, 6], x[:, 0] * x[:, 7] - x[:, 1] * x[:, 6]]) > 0
        )

    priors = numbered("loading", [stats.norm()] * 12)
    priors |= numbered("log_sd", [stats.norm(-0.7, 0.5)] * 6)
    return Target(log_likelihood, priors, log_z, draw, label, modes=2, truth_ess=size).shuffled()


def arm(tip=1.6 + 0.9j, sd=0.01, count=800_000):
    """The joint angles of a planar arm of five links, from the measured place of its tip. Truth:
    importance sampling, in which a random pair of links is solved for and the rest are uniform."""
    lengths = np.array([1.0, 0.9, 0.7, 0.5, 0.4])

    def log_likelihood(joints):
        miss = np.exp(1j * np.cumsum(joints, axis=1)) @ lengths - tip
        return log_normal(miss.real, 0, sd) + log_normal(miss.imag, 0, sd)

    rng, rows = np.random.default_rng(0), np.arange(count)
    pairs = np.array(list(combinations(range(5), 2)))
    i, j = pairs[rng.integers(len(pairs), size=count)].T
    links = lengths * np.exp(2j * np.pi * rng.random((count, 5)))
    links[rows, i] = links[rows, j] = 0
    gap = tip + sd * rng.standard_normal((count, 2)) @ [1, 1j] - links.sum(axis=1)
    cosine = (lengths[i] ** 2 + np.abs(gap) ** 2 - lengths[j] ** 2) / (2 * lengths[i] * np.abs(gap))
    turn = rng.choice([-1, 1], count) * np.arccos(np.clip(cosine, -1, 1))
    links[rows, i] = lengths[i] * np.exp(1j * (np.angle(gap) + turn))
    links[rows, j] = gap - links[rows, i]
    jacobian = np.mean([np.abs((links[:, a] * links[:, b].conj()).imag) for a, b in pairs], axis=0)
    log_weights = np.where(np.abs(cosine) < 1, -np.log(2 * np.pi**2 * jacobian), -np.inf)
    log_z, draw, size = importance(_wrapped(np.diff(np.angle(links), prepend=0)), log_weights)
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("joint", [ptmpi.Periodic(-np.pi, np.pi)] * 5),
        log_z=log_z,
        draw=draw,
        label=lambda joints: binary_code(joints > 0),
        truth_ess=size,
    )


def horseshoe():
    """Sparse normal means under the non-centred horseshoe prior of Carvalho, Polson and Scott.
    Truth: quadrature over the global scale and, given it, over each local one."""
    y = np.array([0.3, -1.1, 24.0, 0.6, -0.2, 3.6, 1.4, -9.0, -0.7, 0.1, 0.9, -0.4])
    size, overall, local = len(y), stats.halfcauchy(scale=0.1), stats.halfcauchy()
    log_tau, log_lambda = midpoints(-11, 5, 400), midpoints(-12, 17, 600)
    sd = np.hypot(1, np.exp(log_tau[:, None] + log_lambda))
    cell = local.logpdf(np.exp(log_lambda)) + log_lambda + np.log(np.diff(log_lambda)[0])
    tables = [log_normal(value, 0, sd) + cell for value in y]
    marginal = logsumexp(tables, axis=2).sum(axis=0) + overall.logpdf(np.exp(log_tau)) + log_tau

    def draw(n, rng):
        rows = choose(marginal, n, rng)
        tau = np.exp(within_cells(log_tau, rows, rng))[:, None]
        cells = [choose_in_rows(table, rows, rng) for table in tables]
        lambdas = np.exp([within_cells(log_lambda, each, rng) for each in cells]).T
        variance = 1 / (1 + (tau * lambdas) ** 2)
        return np.hstack([tau, lambdas, rng.normal(y * tau * lambdas * variance, variance**0.5)])

    def log_likelihood(x):
        return log_normal(y, x[:, :1] * x[:, 1 : size + 1] * x[:, size + 1 :], 1).sum(axis=1)

    priors = {"tau": overall} | numbered("lambda", [local] * size)
    priors |= numbered("z", [stats.norm()] * size)
    return Target(log_likelihood, priors, logsumexp(marginal) + np.log(np.diff(log_tau)[0]), draw)


def polynomial(terms=9, noise=0.01):
    """A calibration curve whose degree is a parameter; unused coefficients keep their prior.
    Truth: each degree is conjugate."""
    t = np.linspace(0, 1, 30)
    y = np.sin(3 * t) + noise * np.random.default_rng(4).standard_normal(len(t))
    powers = t ** np.arange(terms)[:, None]
    degrees = np.arange(terms, dtype=float)[:, None]
    model = LinearModel(lambda d: (d >= degrees.T)[..., None] * powers, y, noise, 0.0, 5.0)
    table = model.marginal(degrees)
    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :1], x[:, 1:]),
        priors={"degree": stats.randint(0, terms)} | numbered("c", [stats.norm(0, 5)] * terms),
        log_z=logsumexp(table) - np.log(terms),
        draw=lambda n, rng: model.completed(degrees[choose(table, n, rng)], rng),
        label=lambda x: x[:, 0].astype(int),
    )


def perceptron(dim=6, rows=150, flip=0.02):
    """A linear classifier whose labels are wrong with a fixed chance, so that the likelihood is
    piecewise constant on cones. Truth: the length keeps its prior; the direction by importance
    sampling on a tangent plane."""
    rng = np.random.default_rng(5)
    inputs = rng.standard_normal((rows, dim))
    signed = inputs * np.sign(inputs[:, :1]) * np.where(np.arange(rows) < 4, -1, 1)[:, None]
    turn = stats.ortho_group.rvs(dim, random_state=rng)

    def log_likelihood(w):
        return np.count_nonzero(w @ turn.T @ signed.T < 0, axis=1) * np.log(flip / (1 - flip))

    def weights(plane):
        return np.insert(plane, 0, 1, axis=1) @ turn

    # A uniform direction meets the plane half of the time, and then as a Cauchy variable.
    cauchy = stats.multivariate_t(np.zeros(dim - 1), df=1)
    log_z, one, size = one_peak(
        lambda plane: log_likelihood(weights(plane)) + cauchy.logpdf(plane) - np.log(2),
        np.zeros(dim - 1),
        np.full(dim - 1, 0.05),
        2_000_000,
    )

    def draw(n, rng):
        w = weights(one(n, rng))
        return w * np.sqrt(rng.chisquare(dim, n) / np.square(w).sum(axis=1))[:, None]

    return Target(log_likelihood, numbered("w", [stats.norm()] * dim), log_z, draw, truth_ess=size)


def zipper(links=14, stiffness=30.0, barrier=8.0):
    """Kittel's molecular zipper with torsion angles, near its melting point: a link can close only
    after those before it. Truth: a mixture over the number closed, of von Mises and uniform angles.
    """
    native = _wrapped(3.1 + 2.4 * np.arange(links))
    share = np.arange(links + 1) / links
    log_weights = -4 * barrier * share * (1 - share) - 0.7 * share

    def terms(angles):
        closed = stiffness * (np.cos(angles - native) - 1) - np.log(i0e(stiffness))
        return log_weights + np.insert(np.cumsum(closed, axis=1), 0, 0, axis=1)

    def draw(n, rng):
        closed = np.arange(links) < choose(log_weights, n, rng)[:, None]
        return rng.vonmises(native, stiffness * closed)

    return Target(
        log_likelihood=lambda angles: np.logaddexp.reduce(terms(angles), axis=1),
        priors=numbered("angle", [ptmpi.Periodic(-np.pi, np.pi)] * links),
        log_z=logsumexp(log_weights),
        draw=draw,
        label=lambda angles: terms(angles).argmax(axis=1),
    ).shuffled()


def dosing(subjects=7, noise=0.1):
    """One-compartment pharmacokinetics of an oral dose. In each subject only the prior tells
    absorption from elimination. Truth: the log volume is conjugate, and the rates lie on a grid."""
    t, means, rng = np.geomspace(0.25, 16, 8), np.array([0.0, -1.0]), np.random.default_rng(7)

    def log_curve(log_rates):
        rates = np.exp(log_rates)[..., None]
        up, down = rates[..., 0, :], rates[..., 1, :]
        return np.log(up * t * exprel(-np.abs(up - down) * t)) - np.minimum(up, down) * t

    y = log_curve(rng.normal([0.2, -1.5], 0.3, (subjects, 2)))
    y += rng.normal(0, 0.5, (subjects, 1)) + rng.normal(0, noise, y.shape)

    def log_likelihood(x):
        x = x.reshape(len(x), subjects, 3)
        return -np.square(log_curve(x[..., :2]) - x[..., 2:] - y).sum((1, 2)) / (2 * noise**2)

    axis, precision = midpoints(-3.2, 2.8, 900), len(t) / noise**2 + 1
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    curves, log_prior = log_curve(grid), log_normal(grid, means, 1).sum(axis=2)

    def rates_of(data):
        left = (curves - data) / noise
        fit = (left.sum(axis=2) / noise) ** 2 / precision - np.square(left).sum(axis=2)
        return on_grid(log_prior + (fit - np.log(precision)) / 2, [axis, axis])

    log_zs, samplers = zip(*map(rates_of, y), strict=True)

    def draw(n, rng):
        rates = np.stack([sampler(n, rng) for sampler in samplers], axis=1)
        centre = (log_curve(rates) - y).sum(axis=2) / noise**2 / precision
        return np.dstack([rates, rng.normal(centre, precision**-0.5)]).reshape(n, -1)

    own = {"log_ka": stats.norm(means[0]), "log_ke": stats.norm(means[1]), "log_v": stats.norm()}
    return Target(
        log_likelihood=log_likelihood,
        priors={f"{name}{k}": prior for k in range(subjects) for name, prior in own.items()},
        log_z=sum(log_zs),
        draw=draw,
        label=lambda x: binary_code(x[:, 0::3] > x[:, 1::3]),
    ).shuffled()


def frontier(firms=120, dim=6, shape=2.0, scale=10.0):
    """A production frontier with exponential shortfalls: the likelihood is zero outside a polytope,
    and highest at a vertex. Truth: the rate is conjugate; the rest by importance sampling."""
    rng = np.random.default_rng(9)
    inputs = rng.normal(3, 1, (firms, 1)) + 0.3 * rng.standard_normal((firms, dim - 1))
    design, true = np.insert(inputs, 0, 1, axis=1), np.append(1.0, np.full(dim - 1, 0.2))
    y = design @ true - rng.exponential(0.1, firms)
    whitener = np.linalg.inv(np.linalg.qr(design)[1]).T

    def shortfall(slopes):
        gaps = slopes @ design.T - y
        return np.where(gaps.min(axis=1) >= 0, gaps.sum(axis=1), np.inf)

    def marginal(white):
        return -(firms + shape) * np.log(shortfall(true + white @ whitener) + 1 / scale)

    log_mass, one, size = one_peak(marginal, np.zeros(dim), np.full(dim, 0.03), 2_000_000)
    log_mass += gammaln(firms + shape) - gammaln(shape) - shape * np.log(scale)

    def draw(n, rng):
        slopes = true + one(n, rng) @ whitener
        rate = rng.gamma(firms + shape, 1 / (shortfall(slopes) + 1 / scale))
        return np.column_stack([rate, slopes])

    return Target(
        log_likelihood=lambda x: firms * np.log(x[:, 0]) - x[:, 0] * shortfall(x[:, 1:]),
        priors={"rate": stats.gamma(shape, scale=scale)} | numbered("b", [(-5, 5)] * dim),
        log_z=log_mass + np.linalg.slogdet(whitener)[1] - dim * np.log(10),
        draw=draw,
        modes=1,
        truth_ess=size,
    )


def census(years=18, noise=0.08, cells=1500, count=1_500_000):
    """The growth rate and first value of a chaotic logistic map, from noisy later values. Truth:
    importance sampling from a flattened grid of the early years' likelihood, which is smoother."""

    def orbit(points, years=years):
        rate, x = points.T
        return np.array([x := rate * x * (1 - x) for _ in range(years)]).T

    y = orbit(np.array([3.78, 0.23])) + noise * np.random.default_rng(10).standard_normal(years)

    def log_likelihood(points, years=years):
        return log_normal(y[:years], orbit(points, years), noise).sum(axis=1)

    corner = np.array([3.5, 0])  # first values of x and 1 - x have the same orbit
    axes = [midpoints(low, low + 0.5, cells) for low in corner]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    table = 0.7 * in_pieces(lambda points: log_likelihood(points, 13), grid).reshape(cells, cells)
    log_total, propose = on_grid(table, axes)
    points = propose(count, np.random.default_rng(0))
    log_proposal = table[tuple(((points - corner) * 2 * cells).astype(int).T)] - log_total
    log_mass, one, size = importance(points, in_pieces(log_likelihood, points) - log_proposal)

    def draw(n, rng):
        rate, first = one(n, rng).T
        return np.column_stack([rate, np.abs(rng.integers(2, size=n) - first)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"rate": (3.5, 4.0), "first": (0, 1)},
        log_z=log_mass + np.log(2 / 0.5),
        draw=draw,
        label=lambda x: binary_code(np.column_stack([x[:, 1], orbit(x, 10)]) > 0.5),
        truth_ess=size,
    )


FRESH_A = {
    case.__name__: case
    for case in (
        changepoints,
        factors,
        arm,
        horseshoe,
        polynomial,
        perceptron,
        zipper,
        dosing,
        frontier,
        census,
    )
}
