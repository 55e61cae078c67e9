"""Ten more posteriors from applied modelling, written without sight of the sampler.

The sampler has since been mended on them, so they are no longer a held-out test.
"""

from itertools import permutations, product

import numpy as np
from scipy import stats
from scipy.spatial.transform import Rotation
from scipy.special import betaln, gammaln, hyp1f1, logsumexp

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
    on_line,
    one_peak,
    ordering,
    within_cells,
)


def satellites(count=6, reach=30, phase_sd=0.04, code_sd=0.3, wavelength=0.19):
    """A baseline from satellite ranges and carrier phases, each short of a whole number of cycles.
    Truth: the baseline is conjugate, and the integers inside a wide ellipsoid are enumerated."""
    rng = np.random.default_rng(2)
    sight = rng.standard_normal((count, 3))
    sight /= np.linalg.norm(sight, axis=1)[:, None]
    ranges = sight @ [0.7, -1.1, 0.4]
    code = rng.normal(ranges, code_sd)
    phase = rng.normal(ranges / wavelength + rng.integers(-8, 9, count), phase_sd)
    gain = sight / wavelength

    def log_likelihood(x):
        by_phase = log_normal(phase, x[:, :3] @ gain.T + x[:, 3:], phase_sd)
        return (by_phase + log_normal(code, x[:, :3] @ sight.T, code_sd)).sum(axis=1)

    precision = np.eye(3) / 4 + sight.T @ sight / code_sd**2
    pull = sight.T @ code / code_sd**2
    centre = phase - gain @ np.linalg.solve(precision, pull)
    spread = gain @ np.linalg.solve(precision, gain.T) + phase_sd**2 * np.eye(count)
    cycles, values = np.empty((1, 0)), np.arange(-reach, reach + 1)
    for known in range(1, count + 1):
        cycles = np.column_stack([cycles.repeat(len(values), 0), np.tile(values, len(cycles))])
        law = stats.multivariate_normal(centre[:known], spread[:known, :known])
        table = law.logpdf(cycles)
        near = table > law.logpdf(law.mean) - 25
        cycles, table = cycles[near], table[near]
    code_alone = stats.multivariate_normal(cov=4 * sight @ sight.T + code_sd**2 * np.eye(count))
    covariance = np.linalg.inv(precision + gain.T @ gain / phase_sd**2)

    def draw(n, rng):
        chosen = cycles[choose(table, n, rng)]
        mean = (pull + (phase - chosen) @ gain / phase_sd**2) @ covariance
        return np.hstack([mean + rng.multivariate_normal(np.zeros(3), covariance, n), chosen])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("b", [stats.norm(0, 2)] * 3)
        | numbered("cycles", [stats.randint(-reach, reach + 1)] * count),
        log_z=code_alone.logpdf(code) + logsumexp(table) - count * np.log(len(values)),
        draw=draw,
        label=lambda x: (x[:, 3:] + reach).astype(int) @ len(values) ** np.arange(count),
    )


def moving_average(bands=32, averaged=100):
    """The seven free coefficients of a moving average, by Whittle's likelihood. The spectrum is the
    same when a root is reflected in the unit circle, or the sign changed. Truth: importance
    sampling of the gain and the roots inside the circle, with each reflection's Jacobian."""
    waves = np.exp(1j * np.outer(np.arange(7), midpoints(0, np.pi, bands)))
    true = np.array([1.0, 0.7, -0.65, 0.35, 0.55, -0.35, 0.6])  # gain, two real roots, two pairs
    flips = np.array(list(product((False, True), repeat=4)))[:, [0, 1, 2, 2, 3, 3]]
    i, j = np.triu_indices(6, 1)

    def roots_of(p):
        first, second = p[:, 3] + 1j * p[:, 4], p[:, 5] + 1j * p[:, 6]
        return np.column_stack([p[:, 1:3], first, first.conj(), second, second.conj()])

    def coefficients(p, flipped):
        b, roots = p[:, :1] * np.eye(7, dtype=complex)[0], roots_of(p)
        leads, lags = np.where(flipped, -roots, 1), np.where(flipped, 1, -roots)
        for lead, lag in zip(leads.T, lags.T, strict=True):
            b = lead[:, None] * b + lag[:, None] * np.roll(b, 1, axis=1)
        return b.real

    def spectrum(b):
        return np.square(b @ waves.real) + np.square(b @ waves.imag)

    power = spectrum(coefficients(true[None], False))[0]
    power *= np.random.default_rng(2).gamma(averaged, 1 / averaged, bands)

    def log_likelihood(b):
        expected = spectrum(b)
        return -averaged * (np.log(expected) + power / expected).sum(axis=1)

    def log_jacobians(p):
        """Vandermonde's determinant for each set of reflections, shape (n, 16)."""
        roots, alike = roots_of(p), flips[:, i] == flips[:, j]
        same = np.log(np.abs(roots[:, i] - roots[:, j]))
        other = np.log(np.abs(1 - roots[:, i] * roots[:, j].conj()))
        return same @ alike.T + other @ ~alike.T + np.log(4 * p[:, :1] ** 6)

    def log_density(p):
        b = coefficients(p, False)  # reflections keep the sum of squares, and so the prior
        value = log_likelihood(b) + log_normal(b, 0, 1).sum(1) + logsumexp(log_jacobians(p), axis=1)
        return np.where(np.abs(roots_of(p)).max(axis=1) < 1, value, -np.inf)

    log_mass, one, size = one_peak(log_density, true, np.full(7, 0.02))

    def draw(n, rng):
        p = one(n, rng)
        flipped = flips[choose_in_rows(log_jacobians(p), np.arange(n), rng)]
        return coefficients(p, flipped) * rng.choice([-1, 1], (n, 1))

    centres = coefficients(one(4000, np.random.default_rng(0)).mean(0)[None].repeat(16, 0), flips)
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("b", [stats.norm()] * 7),
        log_z=log_mass + np.log(2),
        draw=draw,
        label=lambda b: (b @ np.vstack([centres, -centres]).T).argmax(axis=1),
        modes=32,
        truth_ess=size,
    )


def herds(visits=5, most=3000):
    """Repeated binomial counts of four herds, whose sizes N have weights 1/N and whose chance of
    being seen is shared and unknown. Truth: quadrature over the chance, and sums over each size."""
    counts = np.random.default_rng(3).binomial([60, 110, 170, 240], 0.3, (visits, 4)).T
    seen, sizes = counts.sum(axis=1), np.arange(1, most + 1)
    unseen = sizes[:, None] - counts[:, None]
    ways = (gammaln(sizes + 1)[:, None] - gammaln(np.maximum(unseen, 0) + 1)).sum(axis=2)
    ways = np.where(unseen.min(axis=2) >= 0, ways - np.log(sizes), -np.inf)

    def log_likelihood(x):
        p, size = x[:, 0], x[:, 1:].astype(int)
        missed = visits * size.sum(axis=1) - seen.sum()
        return ways[range(4), size - 1].sum(1) + seen.sum() * np.log(p) + missed * np.log1p(-p)

    log_p = midpoints(np.log(0.015), 0, 600)
    log_q = np.log1p(-np.exp(log_p))

    def table(herd):
        return ways[herd] + np.outer(log_q, visits * sizes - seen[herd])

    marginal = sum(logsumexp(table(herd), axis=1) for herd in range(4)) + (seen.sum() + 1) * log_p

    def draw(n, rng):
        rows = choose(marginal, n, rng)
        size = np.column_stack([sizes[choose_in_rows(table(k), rows, rng)] for k in range(4)])
        p = rng.beta(seen.sum() + 1, visits * size.sum(axis=1) - seen.sum() + 1)
        return np.column_stack([p, size])

    return Target(
        log_likelihood=log_likelihood,
        priors={"p": (0, 1)} | numbered("size", [stats.randint(1, most + 1)] * 4),
        log_z=logsumexp(marginal) + np.log(np.diff(log_p)[0]) - 4 * np.log(most),
        draw=draw,
    )


def communities(nodes=22, contrast=0.23):
    """A stochastic block model of a graph that splits into two close groups or, otherwise, into two
    that link across. Truth: the two densities are conjugate, and every split is enumerated."""
    rng, index = np.random.default_rng(9), np.arange(nodes)
    close, across = np.where(index < nodes // 2, 1, -1), np.where(index % 2, 1, -1)
    chance = 0.5 + contrast * (np.outer(close, close) - np.outer(across, across))
    graph = 1.0 * np.triu(rng.random((nodes, nodes)) < chance, 1)
    links, pairs = graph.sum(), nodes * (nodes - 1) / 2

    def tallies(groups):
        """Links and gaps within groups, then between them."""
        s = 2 * groups - 1
        linked = (links + ((s @ graph) * s).sum(axis=1)) / 2
        within = (pairs + (s.sum(axis=1) ** 2 - nodes) / 2) / 2
        return linked, within - linked, links - linked, pairs - within - links + linked

    def log_likelihood(x):
        (a, b, c, d), p, q = tallies(x[:, 2:]), x[:, 0], x[:, 1]
        return a * np.log(p) + b * np.log1p(-p) + c * np.log(q) + d * np.log1p(-q)

    def split(codes):
        return 1.0 * (codes[:, None] >> index & 1)

    def marginal(codes):
        a, b, c, d = tallies(split(codes))
        return betaln(a + 1, b + 1) + betaln(c + 1, d + 1)

    table = in_pieces(marginal, np.arange(2 ** (nodes - 1)))  # the other half mirror these

    def draw(n, rng):
        groups = np.abs(split(choose(table, n, rng)) - rng.integers(2, size=(n, 1)))
        a, b, c, d = tallies(groups)
        return np.column_stack([rng.beta(a + 1, b + 1), rng.beta(c + 1, d + 1), groups])

    return Target(
        log_likelihood=log_likelihood,
        priors={"within": (0, 1), "between": (0, 1)}
        | numbered("group", [stats.bernoulli(0.5)] * nodes),
        log_z=logsumexp(table) - np.log(len(table)),
        draw=draw,
        label=lambda x: 2 * np.digitize(x[:, 0] - x[:, 1], [-0.25, 0.25]) + (x[:, 2] > 0),
    )


def linkage(rows=8, noise=0.12):
    """Regression on records whose order was lost; the ranks of uniform keys give the matching.
    Truth: the slopes are conjugate, and every permutation is enumerated."""
    rng = np.random.default_rng(5)
    design = np.column_stack([np.ones(rows), rng.standard_normal((rows, 2))])
    y = rng.permutation(design @ [0.5, 1.2, -0.8] + noise * rng.standard_normal(rows))
    model = LinearModel(
        lambda keys: design[np.argsort(keys, axis=1)].transpose(0, 2, 1), y, noise, 0.0, 2.0
    )
    every = np.array(list(permutations(range(rows))))
    table = model.marginal(every)

    def draw(n, rng):
        keys = np.sort(rng.random((n, rows)), axis=1)
        return model.completed(np.take_along_axis(keys, every[choose(table, n, rng)], 1), rng)

    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :rows], x[:, rows:]),
        priors=numbered("key", [(0, 1)] * rows) | numbered("slope", [stats.norm(0, 2)] * 3),
        log_z=logsumexp(table) - np.log(len(every)),
        draw=draw,
        label=lambda x: ordering(x[:, :rows]),
    )


def growth(steps=30, cells=1000):
    """The states of Kitagawa's nonlinear growth model, of which only the squares are measured.
    Truth: forward filtering on a grid, and backward sampling."""
    rng, sd, times = np.random.default_rng(2), 10**0.5, np.arange(steps)

    def drift(x, t):
        return x / 2 + 25 * x / (1 + x * x) + 8 * np.cos(1.2 * t)

    state = 0.0
    y = rng.normal(np.square([state := rng.normal(drift(state, t), sd) for t in times]) / 20)

    def log_likelihood(x):
        before = np.insert(x[:, :-1], 0, 0, axis=1)
        return (log_normal(x, drift(before, times), sd) + log_normal(y, x * x / 20, 1)).sum(axis=1)

    axes = [midpoints(-reach, reach, cells) for reach in np.sqrt(20 * (np.maximum(y, 0) + 6))]
    messages = []

    def joint(t):
        """The log mass of the cells at step t (rows) and at the step before (columns)."""
        before, message = (axes[t - 1], messages[t - 1]) if t else (np.zeros(1), 0)
        return log_normal(axes[t][:, None], drift(before, t), sd) + message

    for t, axis in enumerate(axes):
        measured = log_normal(y[t], axis**2 / 20, 1) + np.log(axis[1] - axis[0])
        messages.append(logsumexp(joint(t), axis=1) + measured)

    def draw(n, rng):
        path = [choose(messages[-1], n, rng)]
        for t in times[:0:-1]:
            path.insert(0, choose_in_rows(joint(t), path[0], rng))
        return np.column_stack([within_cells(*pair, rng) for pair in zip(axes, path, strict=True)])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("x", [(-35, 35)] * steps),
        log_z=logsumexp(messages[-1]) - steps * np.log(70),
        draw=draw,
        label=lambda x: binary_code(x > 0),
    )


def instruments(correlation=0.9, reach=300.0):
    """A causal effect from two weak instruments and three controls, given both reduced-form fits
    in standard errors. Truth: quadrature over the effect, given which the model is linear."""
    fitted = np.array([[0.9, 2.4], [-0.5, -1.3], [6.0, 9.0], [-4.0, 2.0], [3.0, -5.0]])
    whitener = np.linalg.inv(np.linalg.cholesky([[1, correlation], [correlation, 1]])).T
    on_cause, on_outcome = (np.kron(np.eye(5), row) for row in whitener)
    fixed = np.vstack([on_cause, on_outcome[2:]])
    by_effect = np.vstack([on_outcome, np.zeros((3, 10))])
    sds = np.array([5.0] * 5 + [1000.0] * 3)
    model = LinearModel(
        lambda effect: fixed + effect[..., None] * by_effect, (fitted @ whitener).ravel(), 1, 0, sds
    )
    log_mass, one = on_line(
        lambda u: model.marginal(np.sinh(u)[:, None]) + np.log(np.cosh(u)),
        *np.arcsinh([-reach, reach]),
        20_000,
    )
    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :1], x[:, 1:]),
        priors={"effect": (-reach, reach)} | numbered("c", [stats.norm(0, sd) for sd in sds]),
        log_z=log_mass - np.log(2 * reach),
        draw=lambda n, rng: model.completed(np.sinh(one(n, rng))[:, None], rng),
        label=lambda x: np.digitize(x[:, 0], [-30, 0, 30]),
    )


def crystal(concentration=20_000.0):
    """The Euler angles of a cubic crystal whose axes nearly match the frame's, so that a third of
    its 24 equivalent orientations are in gimbal lock. Truth: a mixture of Watson distributions."""
    equivalent = Rotation.from_rotvec([0.012, -0.007, 0.3]) * Rotation.create_group("O")
    quaternions = equivalent.as_quat()

    def squared_cosines(x):
        plus, minus, tilt = (x[:, 0] + x[:, 2]) / 2, (x[:, 0] - x[:, 2]) / 2, x[:, 1] / 2
        parts = [np.sin(tilt) * np.exp(1j * minus), np.cos(tilt) * np.exp(1j * (np.pi / 2 - plus))]
        return np.square(np.column_stack(parts).view(float) @ quaternions.T)

    def draw(n, rng):
        # At this concentration the vector part is normal to one part in ten thousand.
        vector = rng.normal(0, (2 * concentration) ** -0.5, (n, 3))
        error = Rotation.from_quat(np.column_stack([vector, np.sqrt(1 - (vector**2).sum(axis=1))]))
        return (equivalent[rng.integers(24, size=n)] * error).as_euler("ZXZ") % (2 * np.pi)

    circle, sine = ptmpi.Periodic(0, 2 * np.pi), stats.anglit(np.pi / 2, 2)
    return Target(
        # The other 23 terms of the sum underflow wherever there is mass.
        log_likelihood=lambda x: concentration * (squared_cosines(x).max(axis=1) - 1),
        priors={"phi1": circle, "tilt": sine, "phi2": circle},
        log_z=np.log(24 * hyp1f1(1.5, 2, -concentration)),
        draw=draw,
        label=lambda x: squared_cosines(x).argmax(axis=1),
        modes=24,
    )


def blends(scale=2000.0):
    """Photon counts in two lines, each a blend of five sources with sparse gamma priors.
    Truth: each line's total is conjugate, and its shares keep their Dirichlet prior."""
    counts = np.array([2500, 900])
    shapes = np.array([[0.3, 0.2, 0.2, 0.1, 0.05], [0.4, 0.15, 0.15, 0.1, 0.1]])
    totals = shapes.sum(axis=1)

    def log_likelihood(x):
        expected = x.reshape(-1, 2, 5).sum(axis=2)
        return (counts * np.log(expected) - expected - gammaln(counts + 1)).sum(axis=1)

    def draw(n, rng):
        shares = rng.gamma(shapes, size=(n, 2, 5))
        flux = rng.gamma(totals + counts, scale / (1 + scale), (n, 2))
        return (shares * (flux / shares.sum(axis=2))[..., None]).reshape(n, -1)

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("flux", [stats.gamma(shape, scale=scale) for shape in shapes.ravel()]),
        log_z=stats.nbinom.logpmf(counts, totals, 1 / (1 + scale)).sum(),
        draw=draw,
        label=lambda x: x.reshape(-1, 2, 5).argmax(axis=2) @ [1, 5],
    ).shuffled()


def outliers(count=3_000_000):
    """A straight line with Cauchy errors of unknown scale. Eight of 14 points agree closely, which
    spreads the mass evenly over four decades of scale. Truth: importance sampling from lines that
    pass near two of the points."""
    rng = np.random.default_rng(10)
    t, prior = rng.uniform(5, 15, 14), stats.loguniform(1e-6, 100)
    y = 2 - 0.7 * t + rng.standard_normal(14) * np.repeat([1e-4, 4], [8, 6])

    def densities(x):
        return x[:, 2:] / np.pi / (x[:, 2:] ** 2 + (y - x[:, :1] - x[:, 1:2] * t) ** 2)

    def log_weight(x):
        each = densities(x)
        proposal = ((each @ np.abs(t - t[:, None])) * each).sum(axis=1) / (14 * 13)
        inside = np.abs(x[:, :2]).max(axis=1) < 50
        return np.where(inside, np.log(each).sum(axis=1) - np.log(proposal * 100**2), -np.inf)

    scale, i = prior.rvs(count, random_state=rng), rng.integers(14, size=count)
    j = (i + rng.integers(1, 14, count)) % 14
    first, second = y[[i, j]] + scale * rng.standard_cauchy((2, count))
    slope = (second - first) / (t[j] - t[i])
    points = np.column_stack([first - slope * t[i], slope, scale])
    log_z, draw, size = importance(points, in_pieces(log_weight, points))
    return Target(
        log_likelihood=lambda x: np.log(densities(x)).sum(axis=1),
        priors={"intercept": (-50, 50), "slope": (-50, 50), "scale": prior},
        log_z=log_z,
        draw=draw,
        label=lambda x: np.floor(np.log10(x[:, 2])).astype(int),
        truth_ess=size,
    )


FRESH_B = {
    case.__name__: case
    for case in (
        satellites,
        moving_average,
        herds,
        communities,
        linkage,
        growth,
        instruments,
        crystal,
        blends,
        outliers,
    )
}
