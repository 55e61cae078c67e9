"""Drive the state machine by hand, in one process."""

from functools import partial

from ptmpi.phases.machine import begin, end_round
from ptmpi.tempering.segment import advance


def evaluator(model):
    return partial(model.evaluate, nan_is_zero=False)


def stepped(problem, state):
    """With the open round's steps taken."""
    arguments = state.tuning, state.walkers, state.step, state.steps_left
    return state.after(advance(problem, *arguments, evaluator(problem.model)))


def next_round(problem, state):
    return end_round(problem, stepped(problem, state), evaluator(problem.model))


def run_until(problem, reached, state=None):
    state = state or begin(problem, evaluator(problem.model))
    while not reached(state):
        assert state.evaluations < 500_000
        state, _ = next_round(problem, state)
    return state
