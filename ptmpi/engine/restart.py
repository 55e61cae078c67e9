"""Between the engine's state and `Restart`, which outlives any version of it."""

from dataclasses import replace

import numpy as np

from ptmpi.engine.judging.outcome import assess
from ptmpi.engine.reviewing import begin
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.steps.calls import Evaluate
from ptmpi.record import Restart


def to_restart(run: Run) -> Restart:
    plan, grid, pool = run.plan, run.grid, run.pool
    return Restart(
        betas=np.append(np.full(plan.copies, plan.cold.beta), plan.betas[1:]),
        latent=grid.latent,
        points=grid.points,
        log_likelihood=grid.log_likelihood,
        sample_latent=pool.latent.reshape(pool.weights.size, -1),
        sample_log_likelihood=pool.log_likelihood.ravel(),
        sample_weights=pool.weights.ravel(),
        mode_latent=plan.cold.mixture.means,
        evaluations=run.evaluations,
        nans=run.nan_count,
        next_round=run.round + 1,
    )


def from_restart(sampler: Sampler, restart: Restart, evaluate: Evaluate) -> Run:
    """Anneal again from the prior, with the counters and round numbers carried on."""
    run = begin(sampler, evaluate)
    run = replace(
        run,
        evaluations=run.evaluations + restart.evaluations,
        nan_count=run.nan_count + restart.nans,
        round=restart.next_round,
    )
    return replace(run, outcome=assess(sampler, run))
