"""Posteriors from regression, path analysis and machine learning."""

import numpy as np
from scipy import linalg, optimize, stats
from scipy.special import boxcox, gammaln, logsumexp, softmax

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import (
    LOG_2PI,
    LinearModel,
    importance,
    in_pieces,
    log_normal,
    midpoints,
    numbered,
    on_grid,
    one_peak,
)


def box_cox(rows=30, size=5, spread=10.0, power=-1.25):
    """Box and Cox's regression of a response near 200, with its power unknown and its slopes in
    units of the noise. The intercept and the noise follow the power over several decades, in a bent
    funnel whose neck, at negative powers, is extremely thin. Truth: given a grid of the power and
    the noise, the rest is normal."""
    rng, powers, noises = np.random.default_rng(0), (-3.0, 3.0), (1e-9, 1e3)
    design = rng.normal(size=(rows, size))
    design -= design.mean(axis=0)
    y = 200 * rng.normal(1 + design @ rng.normal(0, 0.1, size), 0.14) ** (1 / power)
    log_y = np.log(y)

    def log_likelihood(x):
        fitted = x[:, 2:3] + x[:, 1:2] * (x[:, 3:] @ design.T)
        return (log_normal(boxcox(y, x[:, :1]), fitted, x[:, 1:2]) + (x[:, :1] - 1) * log_y).sum(1)

    covariance = np.linalg.inv(design.T @ design + np.eye(size))

    def collapsed(points):
        """From the power, and the log noise less its trend with the power: the noise, and the
        transformed response's mean and its deviations in units of the noise."""
        noise = np.exp(points[:, 1] + points[:, 0] * log_y.mean())
        z = np.exp(points[:, :1] * log_y) / points[:, :1]
        mean = z.mean(axis=1)
        return noise, mean - 1 / points[:, 0], (z - mean[:, None]) / noise[:, None]

    def log_density(points):
        noise, mean, z = collapsed(points)
        squares = np.square(z).sum(axis=1) - (z @ design @ covariance * (z @ design)).sum(axis=1)
        fit = log_normal(mean, 0, np.hypot(spread, noise / rows**0.5)) - squares / 2
        fit += (points[:, 0] - 1) * log_y.sum() - (rows - 1) * (np.log(noise) + LOG_2PI / 2)
        return np.where((noise > noises[0]) & (noise < noises[1]), fit, -np.inf)

    log_mass, on_powers = on_refined_grid(log_density, [powers, (-4, 0)], (600, 300), 1, 20_000)
    log_mass += (np.linalg.slogdet(covariance)[1] - np.log(rows)) / 2

    def draw(n, rng):
        def completed(points):
            noise, mean, z = collapsed(points)
            precision = rows / noise**2 + spread**-2
            intercept = rng.normal(rows * mean / noise**2 / precision, precision**-0.5)
            slopes = rng.multivariate_normal(np.zeros(size), covariance, len(points))
            slopes += z @ design @ covariance
            return np.column_stack([points[:, 0], noise, intercept, slopes])

        return in_pieces(completed, on_powers(n, rng), 4000)

    return Target(
        log_likelihood=log_likelihood,
        priors={"power": powers, "noise": stats.loguniform(*noises)}
        | {"intercept": stats.norm(0, spread)}
        | numbered("slope", [stats.norm()] * size),
        log_z=log_mass - np.log(np.ptp(powers) * np.ptp(np.log(noises))),
        draw=draw,
    )


def penalised_spline(rows=96, knots=20, cycle=0.35, reach=50.0):
    """Ruppert, Wand and Carroll's linear spline as a non-centred mixed model, fitted to eight
    years of a monthly series. The annual cycle is either noise about a smooth trend, or followed by
    a rough curve whose coefficients are tightly correlated. The two phases are far apart in
    likelihood. Truth: given a grid of the two scales, the rest is normal."""
    rng, years = np.random.default_rng(0), midpoints(-4, 4, rows)
    y = rng.normal(0.3 * years + 0.02 * years**2 + cycle * np.sin(2 * np.pi * years), 0.2)
    hinges = np.maximum(years - np.linspace(-4, 4, knots + 2)[1:-1, None], 0)
    design = np.vstack([np.ones(rows), years, hinges])
    roughness, noises = stats.halfcauchy(), stats.halfnorm()

    def log_likelihood(x):
        fitted = x[:, 2:4] @ design[:2] + x[:, :1] * (x[:, 4:] @ hinges)
        return log_normal(y, fitted, x[:, 1:2]).sum(axis=1)

    # In this basis the data's precision is the identity, and the penalty is diagonal.
    penalty, basis = linalg.eigh(np.diag(1.0 * (np.arange(knots + 2) > 1)), design @ design.T)
    penalty[:2], projected = 0, basis.T @ design @ y

    def collapsed(scales):
        precision = scales[:, 1:] ** -2 + penalty * scales[:, :1] ** -2
        return projected / scales[:, 1:] ** 2 / precision, precision

    def log_density(logs):
        scales = np.exp(logs)
        mean, precision = collapsed(scales)
        fit = (precision * mean**2 - np.log(precision)).sum(axis=1) - y @ y / scales[:, 1] ** 2
        prior = roughness.logpdf(scales[:, 0]) + noises.logpdf(scales[:, 1]) + logs.sum(axis=1)
        return fit / 2 + prior - logs @ [knots, rows]

    log_mass, on_logs = on_refined_grid(log_density, [(-10, 3), (-3, 0)], (500, 200), 1, 20_000)
    log_mass += np.linalg.slogdet(basis)[1] - (rows - 2) * LOG_2PI / 2

    def draw(n, rng):
        def completed(scales):
            mean, precision = collapsed(scales)
            slopes = rng.normal(mean, precision**-0.5) @ basis.T
            return np.hstack([scales, slopes[:, :2], slopes[:, 2:] / scales[:, :1]])

        return in_pieces(completed, np.exp(on_logs(n, rng)))

    return Target(
        log_likelihood=log_likelihood,
        priors={"roughness": roughness, "noise": noises}
        | {"intercept": (-reach, reach), "trend": (-reach, reach)}
        | numbered("knot", [stats.norm()] * knots),
        log_z=log_mass - 2 * np.log(2 * reach),
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 0.5),
    )


def feedback_loop(size=8, rows=300, spread=1.0):
    """A non-recursive path model in which each of eight variables drives the next, round a loop.
    Two sets of paths give the same covariance, one with a loop gain below one and one above. They
    differ in every parameter, and the likelihood is zero where the gain is one. Truth: the noises
    are conjugate, and the paths by importance sampling on each side."""
    rng, noises = np.random.default_rng(0), (0.05, 20.0)
    true = rng.uniform(0.5, 0.7, size)
    system = np.eye(size) - true[:, None] * np.roll(np.eye(size), 1, axis=0)
    y = np.linalg.solve(system, rng.normal(size=(size, rows)))
    before = np.roll(y, 1, axis=0)
    own, cross, other = (y * y).sum(axis=1), (y * before).sum(axis=1), (before * before).sum(axis=1)

    def squares(paths):
        return own - 2 * paths * cross + paths**2 * other

    def log_jacobian(paths):
        return rows * np.log(np.abs(1 - paths.prod(axis=-1)))

    def log_likelihood(x):
        paths, noise = np.split(x, 2, axis=1)
        each = -squares(paths) / (2 * noise**2) - rows * (np.log(noise) + LOG_2PI / 2)
        return log_jacobian(paths) + each.sum(axis=1)

    def log_density(paths):
        each = gammaln(rows / 2) - rows / 2 * np.log(np.pi * squares(paths))
        each += log_normal(paths, 0, spread) - np.log(2 * np.ptp(np.log(noises)))
        return log_jacobian(paths) + each.sum(axis=-1)

    def unstable(x):
        return 1 * (x[:, :size].prod(axis=1) > 1)

    def peak(side, start):
        centre = optimize.minimize(lambda paths: -log_density(paths), start).x
        return one_peak(
            lambda paths: np.where(unstable(paths) == side, log_density(paths), -np.inf),
            centre,
            0.1 * centre,
        )

    log_masses, samplers, sizes = zip(peak(0, true), peak(1, 1 / true), strict=True)
    shares = softmax(log_masses)

    def draw(n, rng):
        counts = zip(samplers, rng.multinomial(n, shares), strict=True)
        paths = rng.permutation(np.vstack([sampler(count, rng) for sampler, count in counts]))
        return np.hstack([paths, np.sqrt(squares(paths) / rng.chisquare(rows, paths.shape))])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("path", [stats.norm(0, spread)] * size)
        | numbered("noise", [stats.loguniform(*noises)] * size),
        log_z=logsumexp(log_masses),
        draw=draw,
        label=unstable,
        modes=2,
        truth_ess=1 / (shares**2 / sizes).sum(),
    )


def relu_network(units=3, noise=0.12, cells=48, count=300_000):
    """A network of three rectified linear units, fitted to a curve with two bends. Each unit may
    face either way, trade its input weights against its output weight, or be linear or zero over
    all the data, so that unlike arrangements fit, each in six orders. Truth: the output layer is
    conjugate; the hidden one by importance sampling from a grid of the units' directions."""
    rng, inputs = np.random.default_rng(0), np.linspace(-2, 2, 16)
    y = rng.normal(np.interp(inputs, [-2, -0.7, 0.8, 2], [-0.2, -0.9, 1.0, 0.7]), noise)

    def activations(hidden):
        active = np.maximum(hidden[:, :units, None] * inputs + hidden[:, units:, None], 0)
        return np.concatenate([active, np.ones_like(active[:, :1])], axis=1)

    def from_polar(radii, angles):
        return np.hstack([radii * np.cos(angles), radii * np.sin(angles)])

    output, axis = LinearModel(activations, y, noise, 0.0, 1.0), midpoints(0, 2 * np.pi, cells)
    angles = axis[np.indices((cells,) * units).reshape(units, -1).T]
    table = 0.7 * output.marginal(from_polar(1.5, angles)).reshape((cells,) * units)
    log_total, propose = on_grid(table, [axis] * units)
    angles = propose(count, rng)
    log_proposal = table[tuple((angles * cells / (2 * np.pi)).astype(int).T)] - log_total
    hidden = from_polar(rng.rayleigh(size=angles.shape), angles)
    log_weights = output.marginal(hidden) - log_proposal - units * LOG_2PI
    log_z, resample, size = importance(output.completed(hidden, rng), log_weights)

    return Target(
        log_likelihood=lambda x: output.log_likelihood(x[:, : 2 * units], x[:, 2 * units :]),
        priors=numbered("weight", [stats.norm()] * units)
        | numbered("bias", [stats.norm()] * units)
        | numbered("output", [stats.norm()] * (units + 1)),
        log_z=log_z,
        draw=resample,
        label=lambda x: (x[:, :units] > 0).sum(axis=1),
        truth_ess=size,
    )
