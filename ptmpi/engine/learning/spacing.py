"""Adapt the ladder, and share the effort between T=1 and the hot rungs."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.judging.verdict import EVIDENCES
from ptmpi.engine.learning.tuning import MOST_HOT_COMPONENTS, learn_moves, learn_shape
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import MOST_AUTOMATIC_RUNGS, SHORTEST_ROUND, Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.tempering.ladder import WIDEST_GAP, respace, rungs_needed
from ptmpi.tempering.reweighting import Reweighting

LEAN, FULL, URGENT = 0.08, 1.0, 4.0  # hot evaluations for each cold one
SLUGGISH = 0.04  # a T=1 pace at which the ladder has to carry states between modes
MOST_COLD_CELLS = 2048
WELL_MIXED = 4000  # as an effective size
GROWTH = 0.16  # of the draws so far, in each round; twice that once well mixed


def tune_hot_rungs(
    sampler: Sampler, run: Run, trace: Trace, refit: bool, rng: np.random.Generator
) -> Run:
    plan, hot, steps = run.plan, list(run.plan.hot), len(trace.hot.latent)
    enough = steps * sampler.walkers >= max(320, 16 * sampler.model.dim)
    # Where T=1 mixes briskly by itself, better hot mixtures would not repay their cost.
    needed = ladder_disagrees(run) or (refit and _hot_effort(sampler, run, False) > 1.5 * LEAN)
    for index, rung in enumerate(hot[:-1] if steps and (refit or needed) else []):
        if enough and needed:
            pool = Pool.of(trace.hot.latent[:, index], trace.hot.log_likelihood[:, index])
            pool = pool.thinned(max(2, sampler.pool_rows // 10))
            rung, _ = learn_shape(sampler, rung, pool, MOST_HOT_COMPONENTS, rng)
        row = plan.copies + index
        hot[index] = learn_moves(sampler, rung, trace.tally.scores[row], trace.tally.travel[row])
    tries, accepted = trace.tally.scores[-1, -1, :2].sum(axis=-1)
    return replace(
        run, plan=replace(plan, hot=tuple(hot)), support=run.support + np.array([accepted, tries])
    )


def respaced(sampler: Sampler, run: Run, swap_rates: Floats) -> Run | None:
    """With a new ladder, if the old one is uneven enough to be worth unsettling."""
    plan, fixed = run.plan, sampler.settings.rungs
    count = len(plan.betas)
    wanted = fixed or int(np.clip(rungs_needed(swap_rates), 2, MOST_AUTOMATIC_RUNGS))
    cut = 1 - swap_rates.min() > WIDEST_GAP and swap_rates.min() < swap_rates.mean() / 3
    if not (cut or (count != fixed if fixed else abs(count - wanted) > 2 + 0.4 * wanted)):
        return None
    betas, positions = respace(plan.betas, swap_rates, wanted)
    # Each takes after its colder neighbour: states spread out faster than they find a peak.
    sources = np.append(np.minimum(positions[1:-1] + 0.25, count - 2), count - 1).astype(np.int64)
    old = (plan.cold, *plan.hot)
    hot = tuple(
        replace(old[source], beta=float(beta))
        for source, beta in zip(sources, betas[1:], strict=True)
    )
    rows = np.append(np.arange(plan.copies), sources + plan.copies - 1)
    return replace(run, plan=replace(plan, hot=hot), grid=run.grid[rows])


def ladder_disagrees(run: Run) -> bool:
    return any(c.name == EVIDENCES and c.passed is False for c in run.outcome.checks)


def _hot_effort(sampler: Sampler, run: Run, unsettled: bool) -> float:
    if ladder_disagrees(run):
        return URGENT
    if unsettled or not sampler.menu.draws_independently:
        return FULL
    # A young mixture is sluggish for want of draws, which the hot rungs would not mend.
    age = min(1, run.draws / 2000)
    return float(np.clip(FULL * age * (SLUGGISH / run.plan.cold.pace) ** 2, LEAN, FULL))


def schedule(sampler: Sampler, run: Run, unsettled: bool) -> Run:
    """Set the next round's length, its copies of T=1, and how often the hot rungs step."""
    plan, grid, cells = run.plan, run.grid, run.plan.copies * sampler.walkers
    # Wider steps cost less Python for each call, once there is no doubt that the chains mix.
    mixes = run.outcome.ess > WELL_MIXED and not ladder_disagrees(run)
    if mixes and run.outcome.ess > 16 * cells and 2 * cells <= MOST_COLD_CELLS:
        grid = grid[np.append(np.arange(plan.copies), np.arange(plan.rungs))]
        plan = replace(plan, copies=2 * plan.copies)
    hot_every = max(1, round(len(plan.hot) / plan.copies / _hot_effort(sampler, run, unsettled)))
    plan = replace(plan, hot_every=hot_every, swap_every=sampler.settings.swap_every or hot_every)
    kept = sum(epoch.draws for epoch in run.ledger.epochs) if run.ledger else 0
    steps = max(
        GROWTH * (1 + mixes) * (kept + run.draws / 4) / plan.copies,
        min(1.5 / plan.cold.pace, 64, run.draws / plan.copies / 5),
        SHORTEST_ROUND,
    )
    if not run.hunting.settled:  # one long round teaches more about light modes than many short
        steps = max(steps, (run.hunting.next_due - run.evaluations) / cells + 1)
    longest = sampler.longest_round(plan.copies + len(plan.hot) // hot_every)
    return replace(run, plan=plan, grid=grid, round_steps=min(int(steps), longest))


def is_far_out(run: Run, ladder: Reweighting, log_evidence: float) -> bool:
    """Whether the ladder misses the evidence by more than slow hot rungs could explain."""
    gap = ladder.log_normalisers[0] + np.log(run.support[0] / run.support[1]) - log_evidence
    return bool(run.support[0] >= 1 and abs(gap) > 3 + 0.2 * len(run.plan.hot) + ladder.unbridged)
