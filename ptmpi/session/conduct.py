"""A job from start to end, as every rank goes through it."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ptmpi.engine import Sampler
from ptmpi.model import Model
from ptmpi.parallel.failure import on_rank_zero, together
from ptmpi.parallel.signals import catching_signals
from ptmpi.parallel.team import Team
from ptmpi.parallel.threads import one_thread
from ptmpi.session.caller import Caller
from ptmpi.session.crew import Crew
from ptmpi.session.ending import lead
from ptmpi.session.leader import Leader
from ptmpi.session.opening import open_job
from ptmpi.session.progress import Progress, name_ranks
from ptmpi.session.request import Request
from ptmpi.session.witness import choose_witness, confirm_witness
from ptmpi.session.worker import Worker
from ptmpi.storage.snapshot import Snapshot


def conduct(team: Team, model: Model, request: Request) -> Snapshot | None:
    """Run or resume a job. Rank 0 gets its last snapshot; an error is raised on every rank."""
    settings, options = request.settings, request.options
    progress = Progress(options.progress and team.rank == 0)
    team.on_late = partial(_complain, team, progress)
    with ExitStack() as cleanup:
        alarm = cleanup.enter_context(catching_signals())
        caller = Caller(model, options.nan_is_zero, team, alarm)
        cleanup.enter_context(caller.watched(progress.say))
        caller.threads = cleanup.enter_context(one_thread())

        opening = on_rank_zero(team, lambda: open_job(caller, request, progress, cleanup))
        witness = together(team, lambda: choose_witness(opening, caller, team.size))
        seed, witness = team.share((opening.snapshot.job.seed if opening else 0, witness))
        together(team, lambda: confirm_witness(witness, caller))
        sampler = together(team, lambda: Sampler(model, replace(settings, seed=seed)))
        cleanup.enter_context(one_thread())  # the first calls may have loaded more libraries

        worker = Worker(team, sampler, caller, alarm)
        caller.take_tally()  # checks are no part of the run
        if opening is None:
            return together(team, worker.serve)
        progress.note(f"seed {seed}, walkers {sampler.walkers}, ranks {team.size}")
        crew = Crew(worker, options.layout)
        return together(team, lambda: lead(Leader(opening, crew, options, progress)))


def _complain(team: Team, progress: Progress, late: Collection[int], seconds: float) -> None:
    """A rank names those after it. Of those before it, only the next one in line speaks."""
    if team.rank == 0:
        progress.say(f"waiting for {name_ranks(late)}: no answer for {seconds:.0f} s")
    elif min(late) > team.rank or (min(late) == team.rank - 1 and seconds > 2 * team.patience):
        progress.say(f"rank {team.rank} has waited {seconds:.0f} s for {name_ranks(late)}")
