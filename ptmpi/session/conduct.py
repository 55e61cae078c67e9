"""A job from start to end, as every rank goes through it."""

import math
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ptmpi.model import Model
from ptmpi.parallel.cores import pinning_warning
from ptmpi.parallel.failure import on_rank_zero, together
from ptmpi.parallel.signals import catching_signals
from ptmpi.parallel.team import Team
from ptmpi.problem import Problem
from ptmpi.session.caller import Caller
from ptmpi.session.calls.pools import unblock_pools
from ptmpi.session.crew import Crew
from ptmpi.session.ending import lead
from ptmpi.session.identity.comparing import confirm_model
from ptmpi.session.identity.finished import as_stored
from ptmpi.session.leader import Leader
from ptmpi.session.opening import open_job
from ptmpi.session.progress import Progress, name_ranks
from ptmpi.session.request import Request
from ptmpi.session.worker import Worker
from ptmpi.storage.crash import crash_path, read_crash
from ptmpi.storage.snapshot import Snapshot


def conduct(team: Team, model: Model, request: Request) -> Snapshot | None:
    """Run or resume a job. Rank 0 gets its last snapshot; an error is raised on every rank."""
    settings, options = request.settings, request.options
    progress = Progress(options.progress and team.rank == 0)
    complain = partial(_complain, team, progress)
    if team.rank == 0:  # the others wait through its checks, which may be long
        team.on_late = complain
    if warning := pinning_warning(team):
        progress.say(warning)
    with ExitStack() as cleanup:
        alarm = cleanup.enter_context(catching_signals())
        cleanup.callback(lambda: unblock_pools() if alarm.signals else None)
        together(team, alarm.check)
        caller = together(team, lambda: Caller(model, options, team, alarm, cleanup))
        crash = team.share(read_crash(options.folder) if options.folder and team.rank == 0 else "")
        if crash:
            progress.note(f"in the last try, {crash}")
        if options.call_timeout or (crash and model.vectorized):  # to find the point in the batch
            caller.isolate(options.call_timeout or math.inf, progress.say)

        opening = on_rank_zero(
            team, lambda: open_job(caller, request, progress, cleanup, alarm.check)
        )
        confirm_model(team, caller, opening, options, alarm.check)
        if crash and options.folder and team.rank == 0:  # the folder is ours by now
            crash_path(options.folder).unlink(missing_ok=True)
        stored = on_rank_zero(team, lambda: as_stored(caller, opening, progress))
        seed, is_finished = team.share((opening.settings.seed if opening else 0, bool(stored)))
        if is_finished:
            return stored
        settings = opening.settings if opening else replace(settings, seed=seed)
        problem = together(team, lambda: Problem(model, settings))
        caller.threads.cover_new_libraries()  # the first calls may have loaded some

        worker = Worker(team, problem, caller, alarm)
        caller.take_tally()  # checks are no part of the run
        caller.has_begun, team.on_late = True, complain
        if opening is None:
            return together(team, worker.serve)
        progress.note(f"seed {seed}, walkers {problem.walkers}, ranks {team.size}")
        leader = Leader(opening, Crew(worker, options.layout), options, progress)

        def complain_and_save(late: Collection[int], seconds: float) -> None:
            complain(late, seconds)
            leader.save_while_waiting()

        team.on_late = complain_and_save
        return together(team, lambda: lead(leader))


def _complain(team: Team, progress: Progress, late: Collection[int], seconds: float) -> None:
    """A rank names those after it. Of those before it, only the next one in line speaks."""
    if team.rank == 0:
        progress.say(f"waiting for {name_ranks(late)}: no answer for {seconds:.0f} s")
    elif min(late) > team.rank or (min(late) == team.rank - 1 and seconds > 2 * team.patience):
        progress.say(f"rank {team.rank} has waited {seconds:.0f} s for {name_ranks(late)}")
