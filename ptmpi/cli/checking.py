"""The command that tries a model before a queue does."""

import argparse
from typing import TYPE_CHECKING

from ptmpi.cli.flags import Commands, add_command, add_flags, add_model, keywords_in
from ptmpi.report.numbers import counted, duration

if TYPE_CHECKING:
    from ptmpi.model import Model
    from ptmpi.model.checking import ModelReport

# Evaluations that the benchmarks' correlated Gaussians take. For other posteriors no range holds.
_PER_PARAMETER, _PER_PAIR, _FEWEST_PARAMETERS = 2_800, 16, 7  # smaller problems cost no less
_SECONDS_FOR_DRAWS = 3.0
_MOST_DRAWS = 5_000


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, check, "try a model on prior draws, and time it")
    add_model(parser)
    add_flags(parser, shaping=True)


def check(arguments: argparse.Namespace) -> int:
    from ptmpi.calls.evaluator import supervised_alone
    from ptmpi.errors import ModelError
    from ptmpi.model.checking import check_model
    from ptmpi.model.loading import load_model
    from ptmpi.problem import Problem
    from ptmpi.process.memory import require_memory
    from ptmpi.run.progress import Progress
    from ptmpi.run.request import read_request

    request = read_request(keywords_in(arguments))
    options = request.options
    model = load_model(arguments.model, arguments.words, request.settings.seed)
    if model.data_summary:
        print(model.data_summary)
    problem = Problem(model, request.settings)
    require_memory(problem.memory_needed())
    with supervised_alone(model, options, Progress(shown=False).say):
        report = check_model(model, nan_is_zero=options.nan_is_zero, draws=6)
        draws = min(int(_SECONDS_FOR_DRAWS / max(report.seconds_per_call, 1e-9)), _MOST_DRAWS)
        if draws > report.draws:
            report = check_model(model, nan_is_zero=options.nan_is_zero, draws=draws)
    print(*_findings(model, report), sep="\n")
    if not report.finite_share:
        raise ModelError(
            f"the log-likelihood is -inf at all {report.draws:,} prior draws: mend it, narrow the "
            "priors, or give a guess"
        )
    print(*_costs(model.dim, report.seconds_per_call, problem.walkers), sep="\n")
    return 0


def _findings(model: Model, report: ModelReport) -> list[str]:
    width = max(len(name) for name in model.names)
    nans = f", and NaN at {report.nans:,}" if report.nans else ""
    return [
        f"{counted(model.dim, 'free parameter')}:",
        *(f"  {parameter.name:{width}}  {parameter.prior}" for parameter in model.parameters),
        f"The log-likelihood is finite at {100 * report.finite_share:.3g}% of {report.draws:,} "
        f"prior draws{nans}. The highest was {report.best_log_likelihood:.6g}.",
        f"One call takes {duration(report.seconds_per_call)}.",
    ]


def _costs(dim: int, seconds_per_call: float, walkers: int) -> list[str]:
    dim = max(dim, _FEWEST_PARAMETERS)
    calls = int(float(f"{dim * (_PER_PARAMETER + _PER_PAIR * dim):.1g}"))
    lines = [
        "Estimated cost: prior draws cannot tell it, since it depends on the posterior's shape.",
        f"A correlated Gaussian takes roughly {calls:,} evaluations at the default ess. Many peaks",
        "or thin ridges can take a thousand times as many. The run's progress will say more.",
        "The time in the likelihood, if every rank is kept busy:",
    ]
    for ranks in sorted({1, min(8, walkers), walkers}):
        each = seconds_per_call / ranks
        name = counted(ranks, "rank")
        lines.append(
            f"  On {name}: {duration(calls * each)}, and {duration(1e6 * each)} for each million"
        )
    return [*lines, "The sampler's own work adds seconds, or minutes with a hundred parameters."]
