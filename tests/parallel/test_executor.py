"""The round loop needs no more of an executor than `advance` and `evaluate`."""

from contextlib import ExitStack
from functools import partial

import two_peaks
from jobs import JOB, fingerprint

from ptmpi.calls.evaluator import Evaluator
from ptmpi.executor import Executor
from ptmpi.problem import Problem
from ptmpi.process.signals import StopFlag
from ptmpi.run.driver import Driver
from ptmpi.run.ending import run_and_save
from ptmpi.run.progress import Progress
from ptmpi.run.request import read_request
from ptmpi.run.resuming import open_job
from ptmpi.tempering.segment import advance


class Serial(Executor):
    def advance(self, state, steps):
        evaluate = partial(self.evaluator.evaluate, self.check)
        return advance(self.problem, state.tuning, state.walkers, state.step, steps, evaluate)

    def evaluate(self, latent, rows, keep, go_on):
        if go_on():
            keep(rows[::-1], self.evaluator.evaluate(self.check, latent[rows[::-1]]))


def test_another_executor_gives_the_same_bits(output, unbroken):
    model, request = two_peaks.model(), read_request(JOB | {"output": output})
    options, progress = request.options, Progress(shown=False)
    with ExitStack() as cleanup:
        evaluator = Evaluator(model, options, StopFlag(), cleanup)
        opened = open_job(evaluator, request, progress, cleanup)
        executor = Serial(Problem(model, opened.settings), evaluator)
        run_and_save(Driver(opened, executor, options, options.deadline(), progress))
    assert fingerprint(output) == unbroken
