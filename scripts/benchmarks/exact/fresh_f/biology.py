"""Posteriors from pharmacology, quantitative genetics and disease surveillance."""

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln, logsumexp, xlog1py, xlogy

from exact.grids import on_star
from exact.target import Target
from exact.tools import LOG_2PI, choose, in_pieces, log_normal, midpoints, numbered, on_grid


def screening(spread=60.0, cells=(110, 240, 36)):
    """Hill's dose-response curves for eight compounds on a plate, with one noise level. A compound
    that does little has either no efficacy or a potency beyond the doses, and one that does not
    level off leaves a bent ridge. Truth: the efficacies integrate out, and given the noise each
    compound's potency and slope lie on a grid."""
    rng, doses = np.random.default_rng(0), np.linspace(-2, 2, 9)  # log10 micromolar
    noises, potencies, slopes = (2.0, 20.0), (-3.0, 4.0), (0.3, 8.0)
    true = np.array(
        [
            [-0.6, 0.4, 1.9, 2.3, 0.8, -2.2, 0.0, 0.0],
            [1.0, 3.0, 1.0, 1.5, 1.0, 1.2, 1.0, 1.0],
            [95.0, 70.0, 100.0, 90.0, 14.0, 45.0, 0.0, 0.0],
        ]
    )
    size = true.shape[1]

    def occupancy(potency, slope):
        return expit(np.log(10) * slope[..., None] * (doses - potency[..., None]))

    responses = rng.normal(true[2, :, None] * occupancy(*true[:2]), 6.0)

    def log_likelihood(x):
        potency, slope, efficacy = np.split(x[:, 1:], 3, axis=1)
        fitted = efficacy[..., None] * occupancy(potency, slope)
        return log_normal(responses, fitted, x[:, :1, None]).sum(axis=(1, 2))

    def curves(cell, offsets):
        """The potency and slope at an offset, from 0 to 1 on each axis, into a numbered cell."""
        row, column = np.divmod(cell, cells[2])
        potency = potencies[0] + np.ptp(potencies) * (row + offsets[0]) / cells[1]
        return potency, slopes[0] * (slopes[1] / slopes[0]) ** ((column + offsets[1]) / cells[2])

    log_noise, own = midpoints(*np.log(noises), cells[0]), np.arange(cells[1] * cells[2])
    variance, shapes = np.exp(2 * log_noise)[:, None], occupancy(*curves(own, (0.5, 0.5)))
    precision = np.square(shapes).sum(axis=1) / variance + spread**-2
    constant = -np.log(len(own) * spread * np.sqrt(precision))
    constant -= len(doses) * (log_noise[:, None] + LOG_2PI / 2)
    tables = [
        constant + (np.square(shapes @ y / variance) / precision - y @ y / variance) / 2
        for y in responses
    ]
    log_mass, star = on_star(log_noise, own, tables)

    def draw(n, rng):
        def completed(x):
            noise = np.exp(x[:, :1])
            potency, slope = curves(np.rint(x[:, 1:]), rng.random((2, len(x), size)))
            shapes = occupancy(potency, slope)
            precision = np.einsum("nkd,nkd->nk", shapes, shapes) / noise**2 + spread**-2
            mean = np.einsum("nkd,kd->nk", shapes, responses) / noise**2 / precision
            return np.hstack([noise, potency, slope, rng.normal(mean, precision**-0.5)])

        return in_pieces(completed, star(n, rng), 4000)

    return Target(
        log_likelihood=log_likelihood,
        priors={"noise": stats.loguniform(*noises)}
        | numbered("log_ec50", [potencies] * size)
        | numbered("slope", [stats.loguniform(*slopes)] * size)
        | numbered("efficacy", [stats.norm(0, spread)] * size),
        log_z=log_mass - np.log(np.ptp(np.log(noises))),
        draw=draw,
    )


def heritability(sires=4, dams=3, young=3, spread=5.0, cells=500):
    """Henderson's animal model, non-centred, with one record of each animal in a nested design of
    half and full sibs. The data allow no residual variance, where the breeding values narrow to a
    curved neck. Truth: given a grid of the two standard deviations, the rest is normal."""
    rng, size, law = np.random.default_rng(0), sires * dams * young, stats.halfnorm()
    sire, dam = np.arange(size) // (dams * young), np.arange(size) // young
    kinship = (sire == sire[:, None]) / 4 + (dam == dam[:, None]) / 4 + np.eye(size) / 2
    root = np.linalg.cholesky(kinship)
    records = rng.normal(2 + 0.7 * root @ rng.normal(size=size), 0.7)
    left, singular, right = np.linalg.svd(root)
    turned, ones = records @ left, left.sum(axis=0)

    def log_likelihood(x):
        fitted = x[:, 2:3] + x[:, :1] * (x[:, 3:] @ root.T)
        return log_normal(records, fitted, x[:, 1:2]).sum(axis=1)

    def collapsed(scales):
        """The turned records' variances, and the precision and centre of the population's mean."""
        variances = np.square(scales[:, :1] * singular) + np.square(scales[:, 1:])
        precision = (1 / variances) @ ones**2 + spread**-2
        return variances, precision, (1 / variances) @ (ones * turned) / precision

    def log_density(scales):
        variances, precision, centre = collapsed(scales)
        fit = log_normal(turned, 0, np.sqrt(variances)).sum(axis=1) + precision * centre**2 / 2
        return fit - np.log(precision * spread**2) / 2 + law.logpdf(scales).sum(axis=1)

    axis = midpoints(0, 3, cells)
    table = in_pieces(log_density, axis[np.indices((cells, cells)).reshape(2, -1).T])
    log_z, on_scales = on_grid(table.reshape(cells, cells), [axis, axis])

    def draw(n, rng):
        def completed(scales):
            variances, precision, centre = collapsed(scales)
            mean = rng.normal(centre, precision**-0.5)[:, None]
            expected = scales[:, :1] * singular * (turned - mean * ones) / variances
            values = rng.normal(expected, scales[:, 1:] / np.sqrt(variances))
            return np.hstack([scales, mean, values @ right])

        return in_pieces(completed, on_scales(n, rng))

    return Target(
        log_likelihood=log_likelihood,
        priors={"additive_sd": law, "residual_sd": law, "mean": stats.norm(0, spread)}
        | numbered("animal", [stats.norm()] * size),
        log_z=log_z,
        draw=draw,
    )


def outbreaks(shape=1.5, scale=3.0, switching=(1, 4)):
    """Le Strat and Carrat's hidden Markov model of monthly case counts, with each month's state as
    a parameter. The two Poisson rates are unordered, so that the mirror image differs in every
    state, and a light phase never switches. Truth: the paths are counted by their sufficient
    statistics, given which the rest is conjugate."""
    rng, true = np.random.default_rng(0), np.repeat([0, 1, 0, 1, 0], [8, 6, 9, 4, 5])
    counts = rng.poisson(np.where(true, 5.5, 2.0))
    months, cases = len(counts), counts.sum()

    def log_likelihood(x):
        states = x[:, 3:] > 0.5
        rates, changes = np.where(states, x[:, 1:2], x[:, :1]), np.diff(states).sum(axis=1)
        chain = xlogy(changes, x[:, 2]) + xlog1py(months - 1 - changes, -x[:, 2])
        emissions = xlogy(counts, rates) - rates
        return emissions.sum(axis=1) + chain + (months - 1) * np.log(2)  # over the flat prior

    # The number of paths by last state, months and cases in state 1, and changes of state.
    paths = [np.zeros((2, 2, counts[0] + 1, 1))]
    paths[0][0, 0, 0] = paths[0][1, 1, -1] = 1
    for count in counts[1:]:
        stays, moves = (np.pad(paths[-1], [(0, 0)] * 3 + [pad]) for pad in [(0, 1), (1, 0)])
        low, high = stays + moves[::-1]
        low = np.pad(low, [(0, 1), (0, count), (0, 0)])
        paths.append(np.stack([low, np.pad(high, [(1, 0), (count, 0), (0, 0)])]))

    def emission(length, total):
        posterior = gammaln(shape + total) - (shape + total) * np.log(length + 1 / scale)
        return posterior - gammaln(shape) - shape * np.log(scale)

    _, length, total, changes = np.indices(paths[-1].shape, sparse=True)
    chain = betaln(switching[0] + changes, switching[1] + months - 1 - changes) - betaln(*switching)
    with np.errstate(divide="ignore"):  # statistics that no path has
        weights = np.log(paths[-1] / 2) + chain
    weights += emission(length, total) + emission(months - length, cases - total)

    def draw(n, rng):
        state, length, total, changes = np.unravel_index(choose(weights, n, rng), weights.shape)
        columns = [
            rng.gamma(shape + cases - total, 1 / (months - length + 1 / scale)),
            rng.gamma(shape + total, 1 / (length + 1 / scale)),
            rng.beta(switching[0] + changes, switching[1] + months - 1 - changes),
        ]
        states = [state]
        for month in range(months - 1, 0, -1):
            every = paths[month][state, length, total, changes]
            length, total = length - state, total - state * counts[month]
            stays = paths[month - 1][state, length, total, changes % month] * (changes < month)
            moved = rng.random(n) * every >= stays
            state, changes = state ^ moved, changes - moved
            states.insert(0, state)
        return np.column_stack(columns + states)

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("rate", [stats.gamma(shape, scale=scale)] * 2)
        | {"switching": stats.beta(*switching)}
        | numbered("state", [stats.randint(0, 2)] * months),
        log_z=logsumexp(weights),
        draw=draw,
        label=lambda x: 1 * (x[:, 1] > x[:, 0]),
    )
