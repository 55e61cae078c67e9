"""A job from start to end, as every rank goes through it: the one place that wires the parts."""

import math
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from signal import SIGINT

from ptmpi.calls.evaluator import Evaluator
from ptmpi.identity.comparing import confirm_model
from ptmpi.model import Model
from ptmpi.mpi.collective import collectively, on_rank_zero
from ptmpi.mpi.communicator import Communicator, name_ranks
from ptmpi.mpi.executor import RankExecutor
from ptmpi.mpi.forks import forked
from ptmpi.mpi.launch import pinning_warning
from ptmpi.mpi.worker import Worker
from ptmpi.options import Options
from ptmpi.problem import Problem
from ptmpi.process.failure import Failure
from ptmpi.process.pools import forking_by_default, unblock_pools
from ptmpi.process.requeue import history, refuse_requeue
from ptmpi.process.signals import Reason, StopFlag, Stopped, catching_signals
from ptmpi.run.driver import Driver
from ptmpi.run.ending import run_and_save
from ptmpi.run.finished import as_stored
from ptmpi.run.progress import Progress
from ptmpi.run.request import Request
from ptmpi.run.resuming import open_job
from ptmpi.run.trial import collectively_or_alone, try_forks
from ptmpi.store.snapshot import Snapshot, crash_path, read_crash


def run_job(
    comm: Communicator, request: Request, load_model: Callable[[], Model], *, in_script: bool
) -> Snapshot | None:
    """Run or resume a job. Rank 0 gets its last snapshot; an error is raised on every rank.

    `Stopped` is raised only if the job had not begun. A script goes on afterwards, so there a
    signal also stops its later jobs, and Ctrl-C is raised as usual.
    """
    with catching_signals() as stop_flag, forking_by_default():
        if comm.size == 1 and (processes := request.options.processes or 1) > 1:
            request = replace(request, options=replace(request.options, processes=None))
            work = partial(run_job, request=request, load_model=load_model, in_script=in_script)
            with forked(processes, stop_flag, work) as forks:
                return work(forks)
        if in_script and history.signal:
            stop_flag.set(Reason.EARLIER_SIGNAL)
        try:
            snapshot = _run(comm, request, stop_flag.interruptible()(load_model))
        except Stopped as stop:
            on_rank_zero(comm, partial(refuse_requeue, stop.reason))
            _pass_signals_on(comm, stop_flag, in_script)
            raise Stopped(stop.reason, f"{stop} before the job began") from None
        _pass_signals_on(comm, stop_flag, in_script)
    return snapshot


def _run(comm: Communicator, request: Request, load_model: Callable[[], Model]) -> Snapshot | None:
    options, progress = request.options, Progress(request.options.progress and comm.rank == 0)
    model = collectively_or_alone(comm, load_model, progress.say)
    name_late_ranks = partial(_name_late_ranks, comm, progress)
    if comm.rank == 0:  # the others wait through its checks, which may be long
        comm.on_late = name_late_ranks
    if (options.processes or 1) > 1 and comm.rank == 0:
        progress.say(f"processes is ignored, since the job has {comm.size} MPI ranks")
    if warning := pinning_warning(comm):
        progress.say(warning)
    with ExitStack() as cleanup:
        evaluator, crash = _start_evaluator(comm, model, options, progress, cleanup)
        deadline = options.deadline()
        try_forks(comm, evaluator, progress.say)
        opened = on_rank_zero(comm, lambda: open_job(evaluator, request, progress, cleanup))
        stored, job = (opened.stored, opened.snapshot.job) if opened else (None, None)
        confirm_model(comm, evaluator, stored, job, options)
        if crash and options.folder and opened:  # the folder is ours by now
            crash_path(options.folder).unlink(missing_ok=True)
        finished = collectively(
            comm, lambda: as_stored(evaluator, opened, progress) if opened else None
        )
        seed, is_finished = comm.broadcast((opened.settings.seed if opened else 0, bool(finished)))
        if is_finished:
            return finished

        settings = opened.settings if opened else replace(request.settings, seed=seed)
        worker = Worker(comm, collectively(comm, lambda: Problem(model, settings)), evaluator)
        evaluator.begin_run()
        comm.on_late = name_late_ranks
        if opened is None:
            return collectively(comm, worker.serve)
        progress.note(f"seed {seed}, walkers {worker.problem.walkers}, ranks {comm.size}")
        executor = RankExecutor(worker, options, deadline)
        driver = Driver(opened, executor, options, deadline, progress)
        return collectively(comm, lambda: _drive(comm, driver, executor))


def _start_evaluator(
    comm: Communicator, model: Model, options: Options, progress: Progress, cleanup: ExitStack
) -> tuple[Evaluator, str]:
    """And the note of a crash in the last try, which may decide how the model is called."""
    stop_flag = cleanup.enter_context(catching_signals())  # the model may have set handlers
    cleanup.callback(lambda: unblock_pools() if stop_flag.signals else None)
    collectively(comm, stop_flag.check)
    start = partial(Evaluator, model, options, stop_flag, cleanup, comm.rank, comm.is_halted)
    evaluator = collectively(comm, start)
    evaluator.on_late_after = comm.allow
    crash = comm.broadcast(read_crash(options.folder) if options.folder and comm.rank == 0 else "")
    if crash:
        progress.note(f"in the last try, {crash}")
    if options.call_timeout or (crash and model.vectorized):  # to find the point in the batch
        evaluator.isolate(options.call_timeout or math.inf, progress.say)
    return evaluator, crash


def _drive(comm: Communicator, driver: Driver, executor: RankExecutor) -> Snapshot:
    """Rank 0's part, after which the workers are released."""

    def on_late(late: Collection[int], seconds: float) -> None:
        _name_late_ranks(comm, driver.progress, late, seconds)
        driver.save_while_waiting()

    comm.on_late, reason = on_late, Failure(Stopped, "stopped", "")
    try:
        return run_and_save(driver)
    except BaseException as error:
        reason = Failure.of(error)
        raise
    finally:
        comm.on_late = lambda ranks, seconds: None  # the last save stays the last
        executor.close(reason, driver.progress.say)


def _name_late_ranks(
    comm: Communicator, progress: Progress, late: Collection[int], seconds: float
) -> None:
    """A rank names those after it. Of those before it, only the next one in line speaks."""
    if comm.rank == 0:
        progress.say(f"waiting for {name_ranks(late)}: no answer for {seconds:.0f} s")
    elif min(late) > comm.rank or (min(late) == comm.rank - 1 and seconds > 2 * comm.late_after):
        progress.say(f"rank {comm.rank} has waited {seconds:.0f} s for {name_ranks(late)}")


def _pass_signals_on(comm: Communicator, stop_flag: StopFlag, in_script: bool) -> None:
    """After the save, do on every rank what any rank's signals ask of the process."""
    heard = comm.gather((stop_flag.signals, stop_flag.exit))
    signals = {number for numbers, _ in heard for number in numbers}
    signals, ending = comm.broadcast((signals, next((end for _, end in heard if end), None)))
    if in_script:
        history.signal = min(signals - {SIGINT}, default=history.signal)
        ending = ending or (KeyboardInterrupt() if SIGINT in signals else None)
    if ending is not None:
        raise ending
