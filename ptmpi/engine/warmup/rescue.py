"""Give a labouring anneal a fresh proposal, from the curvature at the tempered summit.

A covariance fitted to correlated draws needs many times dim^2 of them, and a poor one slows the
chains that would improve it. Finite differences give it for about dim^2 calls.
"""

from dataclasses import replace

import numpy as np

from ptmpi.engine.state.grid import fieldwise
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.steps.calls import Meter
from ptmpi.engine.warmup.settling import Settler
from ptmpi.hunt.climbing import climb
from ptmpi.hunt.peaks import shape
from ptmpi.hunt.terrain import Terrain

LABOURING = 0.09  # as a pace


def rescued(sampler: Sampler, run: Run, meter: Meter, rng: np.random.Generator) -> Run:
    rung, space, descent = run.plan.cold, sampler.space, run.descent
    if descent is None or rung.pace > LABOURING or run.evaluations < descent.next_rescue:
        return run
    terrain = Terrain(
        space,
        lambda latent: rung.beta * meter(latent).log_likelihood,
        sampler.tidy,
        rung.mixture,
        rung.mixture,
        level=0,
        log_evidence=0,
    )
    best = run.grid.latent.reshape(-1, space.dim)[[run.grid.log_likelihood.argmax()]]
    scout = climb(terrain, best, to_summit=np.ones(1, dtype=bool))
    peak = shape(terrain, scout.latent[0], scout.height[0], scout.roots[0])
    grid = fieldwise(np.copy, run.grid)
    settled = Settler(space, meter, rng).offer(rung, grid, peak, least_share=0.2)
    run = run.counted(meter)
    if settled is rung:
        return replace(run, descent=replace(descent, next_rescue=int(1.4 * run.evaluations)))
    return replace(
        run,
        grid=grid,
        plan=replace(
            run.plan, cold=replace(settled, gains=0 * rung.gains, shares=sampler.menu.first_shares)
        ),
        pool=run.pool.rows(slice(0)),
        descent=replace(descent, next_rescue=run.evaluations + 2 * meter.calls),
        round_steps=min(run.round_steps, 8),
    )
