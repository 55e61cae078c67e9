"""ptmpi as an entrant in the race."""

from peers import Run

import ptmpi
from ptmpi import sample  # loaded now, so that no race counts the import

__version__ = ptmpi.__version__


def _run(target, seed, weighted=False, **settings):
    result = sample(target.model(), seed=seed, progress=False, **settings)
    if settings == {} and not result.converged:
        raise RuntimeError("not converged")
    points, weights = result.weighted() if weighted else (result.samples, None)
    return Run(points, weights, result.log_evidence, result.log_evidence_error)


def whole_budget(target, budget, seed):
    return _run(target, seed, ess=None, max_evaluations=budget)


def whole_budget_weighted(target, budget, seed):
    return _run(target, seed, weighted=True, ess=None, max_evaluations=budget)


def defaults(target, budget, seed):
    return _run(target, seed)
