"""Where the methods part ways: at the end of the warm-up, and in the verdict."""

from dataclasses import replace

from ptmpi.engine.dynamic.checks import FINISH, with_dynamic_checks
from ptmpi.engine.dynamic.rounds import start
from ptmpi.engine.dynamic.stuck import free_stuck
from ptmpi.engine.judging.verdict import LONGER, is_enough
from ptmpi.engine.search.polishing import has_stopped_gaining, polished, with_guesses_tried
from ptmpi.engine.search.schedule import Search
from ptmpi.engine.state.run import FOR_GOOD, Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.engine.steps.calls import Meter
from ptmpi.record import Check, Outcome


def at_start(sampler: Sampler, run: Run, meter: Meter) -> Run:
    if isinstance(sampler.settings, Search):
        return with_guesses_tried(sampler, run, meter).counted(meter)
    return run


def after_exact_round(sampler: Sampler, before: Run, run: Run, trace: Trace, meter: Meter) -> Run:
    """`before` and `run` lie either side of the ordinary review."""
    run, settings = free_stuck(before, run, trace), sampler.settings
    if isinstance(settings, Search) and (run.ledger or has_stopped_gaining(before, run)):
        run = polished(sampler, run, meter).counted(meter)
        return replace(run, ledger=None, rough_draws=None, ends_for=FOR_GOOD)
    if (ledger := run.ledger) is None or settings.method == "tempering":
        return run
    if run.dynamic is None:
        return start(sampler, run, ledger)
    # More exact draws cannot undo a finish that moved the answer, so that check keeps no run going.
    rest = replace(run.outcome, checks=tuple(c for c in run.outcome.checks if c.name != FINISH))
    done = settings.ess is not None and is_enough(rest, settings.ess)
    return replace(run, ends_for=settings.ess if done and settings.ess else 0.0)


def amended(sampler: Sampler, run: Run, outcome: Outcome) -> Outcome:
    """The ordinary verdict, with what the run's method adds to it."""
    if isinstance(sampler.settings, Search):
        finding = (
            f"The best-fit search has {'' if run.ends_for else 'not '}ended. It keeps no draws."
        )
        return replace(outcome, checks=(Check("search", bool(run.ends_for), finding, LONGER),))
    return with_dynamic_checks(sampler, run, run.dynamic, outcome) if run.dynamic else outcome
