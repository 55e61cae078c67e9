"""Records made from arrays with known answers, for the tests of analysis and report."""

from itertools import permutations

import numpy as np

from ptmpi.record import (
    BestFit,
    Check,
    Draws,
    Effort,
    Job,
    Milestone,
    ModeWeight,
    Outcome,
    Parameter,
    Record,
)
from ptmpi.result import Result

AWKWARD_NAMES = ["<b>", "=A1", "a/b", "θ_1", "$x", "two words", "$\\oops{$", "chain", 'q",%&#*']


def parameter(name, low=-np.inf, high=np.inf, prior="norm(0, 10)", periodic=False, **more):
    label, unit = more.pop("label", name), more.pop("unit", "")
    return Parameter(name, label, unit, prior, low, high, periodic, **more)


def angle(name="phase", low=0.0, high=2 * np.pi):
    return parameter(name, low, high, "periodic", periodic=True)


def split_rounds(points, log_likelihood, derived, mode, rounds):
    for number, part in enumerate(np.array_split(np.arange(points.shape[1]), rounds)):
        shape = (len(points), len(part))
        yield Draws(
            round=number,
            points=points[:, part],
            log_likelihood=log_likelihood[:, part],
            log_prior=np.full(shape, -1.0),
            derived=derived[:, part],
            mode=mode[:, part],
            weights=np.full(shape, 0.75),
            extra_points=points[0, part] + 100,
            extra_weights=np.full(len(part), len(points) / 4),
        )


def result_of(points, parameters=None, *, mode=None, derived=None, rounds=3, **changes):
    """A converged run with draws `points`, (walkers, n, dim). `changes` edit its job or outcome."""
    dim = points.shape[-1]
    parameters = tuple(parameters or (parameter(f"x{i}") for i in range(dim)))
    derived = derived or {}
    mode = np.zeros(points.shape[:2], int) if mode is None else mode
    log_likelihood = changes.pop("log_likelihood", -(points**2).sum(axis=-1) / 2)
    extra = np.stack([*derived.values(), mode], axis=-1)[..., :-1].astype(float)
    folder, curves = changes.pop("folder", None), changes.pop("curves", ())
    job = Job(
        parameters,
        tuple(parameter(name, prior="") for name in derived),
        fixed=changes.pop("fixed", {}),
        seed=7,
        settings={"ess": 2000},
        versions={"numpy": np.__version__},
        command=changes.pop("command", ()),
        directory=changes.pop("directory", ""),
        evidence_note=changes.pop("evidence_note", ""),
    )
    labels, counts = np.unique(mode, return_counts=True)
    weights = [ModeWeight(int(a), n / mode.size, 0.01) for a, n in zip(labels, counts, strict=True)]
    outcome = {
        "status": "converged",
        "phase": "sampling",
        "evaluations": 50_000,
        "checks": (Check("drift", True, "None seen."), Check("ladder", None, "There is one rung.")),
        "ess": float(mode.size),
        "log_evidence": -12.3456,
        "log_evidence_error": 0.0123,
        "best_fit": BestFit(points[0, 0], -1.0, -2.0) if points.size else None,
        "modes": tuple(sorted(weights, key=lambda each: -each.weight)),
        "betas": (1.0, 0.3, 0.05, 0.0),
        "swap_rates": (0.5, 0.6, 0.55),
        "round_trips": 12,
        "acceptance": {"mixture": 0.7, "dream": 0.2},
        "history": (
            Milestone(1000, "anneal", 0.01, -900.0, 1.0, 0.5, 0.0),
            Milestone(9000, "warm-up", 1.0, -3.0, 2.0, 0.6, 0.0),
            Milestone(50_000, "sampling", 1.0, -1.0, 1.0, 0.7, 2500.0),
        ),
        "recursion": (1.0, 1e-3, 0.0),
        "effort": Effort(8.0, 1.0, 0.5, 0.4, 0.1, wall=5.0, ranks=2, usable_ranks=64),
    } | changes

    def read_draws():
        return (
            split_rounds(points, log_likelihood, extra, mode, rounds) if points.size else iter(())
        )

    return Result(Record(job, Outcome(**outcome), read_draws, curves), folder)


def normal_points(dim=2, walkers=8, length=500, seed=0):
    return np.random.default_rng(seed).standard_normal((walkers, length, dim))


def two_modes(**changes):
    """Periods of 3 and 5, with weights 0.3 and 0.7, and a phase that straddles zero in both."""
    points = normal_points(2, 16, 500) * [0.001, 0.1]
    mode = np.where(np.random.default_rng(1).random(points.shape[:2]) < 0.7, 9, 4)
    points[..., 0] += np.where(mode == 9, 5, 3)
    points[..., 1] %= 2 * np.pi
    period = parameter("period", 1, 100, unit="d", uniform_in="log")
    return result_of(points, [period, angle()], mode=mode, **changes)


def light_modes(**changes):
    """One mode with every draw, and two that only importance sampling has weighed."""
    modes = (
        ModeWeight(0, 0.99975, 2e-5),
        ModeWeight(5, 2.38e-4, 2e-5),
        ModeWeight(3, 1.2e-5, 3e-7),
    )
    return result_of(normal_points(), modes=modes, **changes)


def symmetric_modes(walkers=64, length=50):
    """The 720 orderings of six centres, with a few draws in each."""
    centres = 20.0 * np.array(list(permutations(range(6))))
    mode = np.random.default_rng(1).integers(720, size=(walkers, length))
    modes = tuple(ModeWeight(label, 1 / 720, 4e-5) for label in range(720))
    return result_of(centres[mode] + normal_points(6, walkers, length), mode=mode, modes=modes)


def annealing(**changes):
    nothing = {"log_evidence": None, "log_evidence_error": None, "checks": (), "swap_rates": ()}
    start = {"status": "running", "phase": "anneal", "betas": (), "recursion": (), "acceptance": {}}
    return result_of(np.empty((0, 0, 2)), **(nothing | start | changes))
