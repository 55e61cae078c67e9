"""The accuracy of the moves and of dynamic temperature, as Markdown tables.

talk: 100,000 boosted samples, raw and after each recursion, beside the method's default.
widths: whole runs at ess=50,000.    moves: each move alone at ess=50,000.
stuck: what the multiplier gains.    million: the time that the published weights take.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import ptmpi
from ptmpi.kernels.dream import Dream
from ptmpi.methods.published import published_weights

DIMS, BOOSTS, SAMPLES = (5, 8, 10, 15), (2, 5, 20), 100_000
DYNAMIC = {"method": "dynamic-temperature", "progress": False}


def target(kind, dim):
    """Every marginal has a mean of zero and a width of one."""
    whitener = np.linalg.inv(
        np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(*[range(dim)] * 2)))
    )
    function = {
        "Gaussian": lambda x: -0.5 * np.square(x).sum(axis=1),
        "correlated Gaussian": lambda x: -0.5 * np.square(x @ whitener.T).sum(axis=1),
        "informative prior": lambda x: -0.25 * np.square(x).sum(axis=1),
        "Laplace": lambda x: -np.sqrt(2) * np.abs(x).sum(axis=1),
    }[kind]
    prior = stats.norm(0, np.sqrt(2)) if kind == "informative prior" else (-40, 40)
    return ptmpi.Model(function, {f"x{n}": prior for n in range(dim)}, vectorized=True)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def width(points, weights):
    return float(np.sqrt(np.average(points**2, axis=0, weights=weights)).mean())


def collapsed(result):
    return any("collapsed" in check.finding for check in result.checks)


def one_chain_every_way(kind, dim, boost):
    """Points with their weights by treatment, and a mark for each treatment that was flagged."""
    model, keywords = target(kind, dim), DYNAMIC | {"boost": boost, "seed": 1}
    with TemporaryDirectory() as folder:  # so that each larger budget resumes the run
        budget, drawn, more = SAMPLES, 0, {"reweighting": "flux", "ess": None, "output": folder}
        # With collapsed weights the drift check may go on discarding draws.
        while drawn < SAMPLES and budget < 30 * SAMPLES:
            budget += max(dim // 2, 1) * (SAMPLES - drawn) + 20_000
            flux = ptmpi.sample(model, max_evaluations=budget, **more, **keywords)
            drawn = len(flux.samples)
        points, weights = flux.weighted()
    points, weights = points[weights > 0][-SAMPLES:], weights[weights > 0][-SAMPLES:]
    heights, default = model.log_likelihood(points), ptmpi.sample(model, **keywords)
    treatments = {
        "Raw": (points, None),
        "Recursion 1": (points, published_weights(heights, boost, passes=1)[0]),
        "Recursion 3": (points, published_weights(heights, boost, passes=3)[0]),
        "Flux": (points, weights),
        "Default": (default.samples, None),
    }
    return treatments, {"Flux": " c" * collapsed(flux), "Default": " u" * (not default.converged)}


def draw(axes, kind, treatments):
    edges = np.linspace(-5, 5, 41)
    middles, fine = (edges[1:] + edges[:-1]) / 2, np.linspace(-5, 5, 401)
    truth = stats.norm() if kind == "Gaussian" else stats.laplace(scale=np.sqrt(0.5))
    axes.fill_between(fine, truth.pdf(fine), color="0.88", label="Exact")
    colours = ("0.3", "#E69F00", "#D55E00", "#0072B2", "#009E73")
    for (name, (points, weights)), colour in zip(treatments.items(), colours, strict=True):
        weights = None if weights is None else weights.repeat(points.shape[1])
        density = np.histogram(points.ravel(), edges, weights=weights, density=True)[0]
        style = "--" if name in ("Recursion 3", "Default") else "-"
        axes.plot(middles, density, style, color=colour, label=name, linewidth=1.2)
    axes.set(yticks=[], xlim=(-5, 5), ylim=(0, None))
    axes.spines[["top", "right", "left"]].set_visible(False)


def save(figure, path):
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=80)


def talk(options):
    from matplotlib.figure import Figure

    heading("Target", "T", "Raw", "Recursion 1", "Recursion 3", "Flux", "Default")
    sheets = {
        "boost-histograms": [("Gaussian", 1), ("Laplace", 1)],
        "boost-dimensions": [("Gaussian", dim) for dim in DIMS],
        "": [("Laplace", 5), ("Laplace", 15)],
    }
    for name, targets in sheets.items():
        figure = Figure((10, 0.5 + 1.9 * len(targets)), layout="constrained")
        for (kind, dim), panels in zip(targets, figure.subplots(len(targets), 3), strict=True):
            for boost, axes in zip(BOOSTS, panels, strict=True):
                treatments, marks = one_chain_every_way(kind, dim, boost)
                cells = [f"{width(*each):.3f}{marks.get(k, '')}" for k, each in treatments.items()]
                row(f"{kind}, {dim}-D", boost, *cells)
                draw(axes, kind, treatments)
                axes.set_title(f"{kind}, {dim}-D, T = {boost}", fontsize=10)
        if name and options.figures:
            save(figure, options.figures / f"{name}.png")


def widths(options):
    heading("Target", "Reweighting", "Boost", *(f"{dim}-D" for dim in DIMS))
    gaussians = ("correlated Gaussian", "informative prior")
    cases = [(kind, "flux", 5) for kind in gaussians]
    cases += [(kind, "exact", boost) for boost in (None, 5) for kind in (*gaussians, "Laplace")]
    for kind, reweighting, boost in cases:
        keywords, cells = {"reweighting": reweighting, "boost": boost, "ess": options.ess}, []
        for dim in DIMS:
            result = ptmpi.sample(target(kind, dim), seed=1, **DYNAMIC, **keywords)
            worst = np.abs(result.samples.std(axis=0) - 1).max()
            cells.append(f"{worst:.1%}{' u' * (not result.converged)}")
        row(kind, reweighting, boost or "adapted", *cells)


def moves(options):
    covariance = np.array([[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]])
    precision, means = np.linalg.inv(covariance), np.sqrt(2 / np.pi) * covariance[0]
    sigmas = np.sqrt(1 - means**2)

    def scaling(x, step, beta, rng):
        noise = 0.7 * rng.normal(size=3)
        return [x[0] * np.exp(noise[0]), *(x + noise)[1:]], noise[0]

    model = ptmpi.Model(
        lambda x: -0.5 * np.einsum("ni,ij,nj->n", x, precision, x),
        {"a": (0, 10), "b": (-10, 10), "c": (-10, 10)},
        vectorized=True,
        groups=[["a", "b"], ["c"]],
        jumps=[scaling],
    )
    heading("Move", "Error of a mean", "Error of a width", "Evaluations per effective draw")
    names = ("mixture", "dream", "de", "snooker", "stretch", "metropolis", "redraw", "groups")
    for move in (*names, "jumps"):
        result = ptmpi.sample(model, moves=move, rungs=1, ess=options.ess, seed=1, progress=False)
        found = result.samples.mean(axis=0), result.samples.std(axis=0)
        errors = np.abs((np.array(found) - [means, sigmas]) / sigmas).max(axis=1)
        name = f"`{move}`{' u' * (not result.converged)}"
        row(name, *(f"{error:.3f}" for error in errors), f"{result.evaluations / result.ess:.1f}")


class Textbook(Dream):
    """Keeps DREAM's usual jump size, where tuning would hold the acceptance rate up by itself."""

    def adapt(self, parameters, *rest):
        return parameters


def _corrugated(x, depth):
    """Wells of uneven spacing, up to 7 `depth` nats deep."""
    return -0.5 * x**2 + depth * (2 * np.cos(9 * x + 2 * np.sin(2.3 * x)) + 1.5 * np.cos(23.7 * x))


def _stuck_runs(depth, move, boost, seeds):
    """For each seed: the last boost and acceptance rate, and the worst error of a marginal CDF."""
    grid = np.linspace(-6, 6, 120_001)
    exact = np.cumsum(np.exp(_corrugated(grid, depth)))
    probes, exact = grid[::300], exact[::300] / exact[-1]
    priors = dict.fromkeys("abc", (-6, 6))
    model = ptmpi.Model(lambda x: _corrugated(x, depth).sum(axis=1), priors, vectorized=True)
    base = DYNAMIC | {"reweighting": "flux", "rungs": 1, "ess": None, "max_evaluations": 400_000}
    for seed in range(seeds):
        result = ptmpi.sample(model, moves=[move], boost=boost, seed=seed, **base)
        gaps = [np.searchsorted(x, probes) / len(x) - exact for x in np.sort(result.samples.T)]
        last = result.record.outcome.history[-1]
        yield last.boost, last.acceptance, np.abs(gaps).max(), result.ess > 0


STUCK_CASES = ((1, Dream()), (1, Textbook()), (4, Textbook()))


def stuck(options):
    heading("Wells", "Jump sizes", "Boost", "Final T", "Acceptance", "CDF error", "Past warm-up")
    for depth, move in STUCK_CASES:
        for boost in (1, None):
            found = list(_stuck_runs(depth, move, boost, options.seeds))
            (final, rate, error, kept), spread = np.mean(found, axis=0), stats.sem(found)[2]
            sizes = "textbook" if isinstance(move, Textbook) else "tuned"
            cells = f"{final:.1f}", f"{rate:.3f}", f"{error:.4f} +/- {spread:.4f}", f"{kept:.0%}"
            row(f"{7 * depth} nats", sizes, "none" if boost else "multiplier", *cells)


def million(options):
    heights, start = -np.random.default_rng(1).gamma(5, 2, 1_000_000), time.process_time()
    _, changes = published_weights(heights, 5)
    heading("Samples", "Passes", "CPU seconds")
    row(f"{len(heights):,}", len(changes), f"{time.process_time() - start:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (talk, widths, moves, stuck, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--figures", type=Path, help="a folder for the plots of `talk`")
    parser.add_argument("--ess", type=int, default=50_000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
