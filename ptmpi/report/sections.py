"""The sections of the summary, which the text, a notebook and the report all show."""

from ptmpi.analysis.intervals import nearest_turn
from ptmpi.analysis.modes import Mode, separating_parameters
from ptmpi.analysis.posterior import NOTABLE_WEIGHT, Posterior
from ptmpi.record import Effort
from ptmpi.report import verdict
from ptmpi.report.document import Section, Table
from ptmpi.report.numbers import (
    counted,
    duration,
    limit,
    median_and_arms,
    plus_minus,
    precision,
    rounded,
    share_with_error,
    weight_with_error,
)

MOST_MODE_ROWS, MOST_MODE_TABLES = 25, 6  # more would bury the rest of the summary
MOST_VALUE_ROWS = 12  # for each discrete parameter
ACTIVITIES = ("likelihood", "stepping", "waiting", "tuning", "saving")


def summary_sections(result: Posterior) -> list[Section]:
    effort = result.record.outcome.effort
    return [*finding_sections(result), check_section(result), time_section(effort)]


def finding_sections(result: Posterior) -> list[Section]:
    """The verdict, and what the run says of the posterior."""
    next_step = f"Next: {verdict.next_step(result)}"
    opening = [verdict.verdict(result), *verdict.failures(result), next_step]
    trusted = verdict.is_trusted(result)
    return [
        Section(verdict.headline(result), opening, kind="good" if trusted else "doubtful"),
        Section("Notices", verdict.notices(result), kind="notices"),
        parameter_section(result),
        discrete_section(result),
        combination_section(result),
        *mode_sections(result),
        goodness_section(result),
        evidence_section(result),
    ]


def interval_table(result: Posterior, mode: Mode | None = None) -> Table:
    intervals, limits = (mode or result).intervals, result.limits(mode.number if mode else None)
    best = mode.best_point if mode else result.best_fit.point if result.best_fit else None
    rows = []
    for column, parameter in enumerate(result.columns):
        interval, derived = intervals[parameter.name], column >= len(result.names)
        # A discrete parameter's values are exact, and are not rounded to their spread.
        error = 0.0 if parameter.name in result.probabilities else precision(interval)
        median, down, up = median_and_arms(interval, error)
        wide = f"{rounded(interval.low_95, error)} to {rounded(interval.high_95, error)}"
        if parameter.name in limits:
            wide = limit(*limits[parameter.name], interval)
        top = ""
        if best is not None and not derived:
            top = rounded(nearest_turn(float(best[column]), interval.median, parameter), error)
        kind = "circular" if parameter.periodic else "derived" if derived else ""
        note = ", ".join(filter(None, (parameter.unit, kind)))
        rows.append((parameter.name, median, f"-{down} +{up}", wide, top, note))
    return Table(("parameter", "median", "68%", "95% interval", "best fit", ""), rows, "<>>>><")


def parameter_section(result: Posterior) -> Section:
    best, modes = result.best_fit, result.modes
    if best and not result.intervals:
        parameters = zip(result.record.job.parameters, best.point, strict=True)
        rows = [(each.name, f"{value:.10g}", each.unit) for each, value in parameters]
        height = f"Its log-likelihood is {best.log_likelihood:z.2f}."
        return Section("Best point found", [height], Table(("parameter", "value", ""), rows, "<><"))
    paragraphs, table = [], interval_table(result) if result.intervals else None
    if table and len(modes) > 1 and 1 - modes[0].weight >= NOTABLE_WEIGHT:
        paragraphs.append(
            f"These figures mix {len(modes)} separate modes. A median taken across modes "
            "may describe no solution at all: quote each mode's own, with its weight. The best "
            "fit need not lie in the heaviest."
        )
    if result.fixed:
        values = ", ".join(f"{name} = {value:.10g}" for name, value in result.fixed.items())
        paragraphs.append(f"Fixed: {values}.")
    title = "Parameters, over all modes" if len(modes) > 1 else "Parameters"
    return Section(title, paragraphs, table, "main")


def discrete_section(result: Posterior) -> Section:
    rows = []
    for name, values in result.probabilities.items():
        for each in sorted(values[:MOST_VALUE_ROWS], key=lambda each: each.value):
            rows.append(
                (name, f"{each.value:.10g}", share_with_error(each.probability, each.error))
            )
        if rest := values[MOST_VALUE_ROWS:]:
            rows.append((name, f"{len(rest)} more", f"{sum(v.probability for v in rest):.2g}"))
    # The rule of three: with no success in n trials, the 95% limit is 3 / n.
    unseen = f"Values that were never drawn have under about {3 / max(result.ess, 3):.1g} in all."
    table = Table(("parameter", "value", "probability"), rows, "<>>")
    return Section("Discrete parameters", [unseen] if rows else [], table)


def combination_section(result: Posterior) -> Section:
    rows, where = [], ""
    for each in result.combinations:
        median, down, up = median_and_arms(each.interval)
        rows.append((each.expression, median, f"-{down} +{up}"))
        where = f", in mode {each.mode}" if each.mode else ""
    table = Table(("combination", "median", "68%"), rows, "<>>")
    return Section(f"Well-measured combinations{where}", table=table)


def goodness_section(result: Posterior) -> Section:
    best, curves, paragraphs = result.best_fit, result.chi_squared, []
    if best and result.intervals:
        paragraphs.append(
            f"The highest log-likelihood found is {result.best_log_likelihood:z.2f}. At the best "
            f"fit, which has the highest posterior density, it is {best.log_likelihood:z.2f}."
        )
    rows = [
        (c.title, f"{c.value:.2f}", f"{c.points:,}", f"{c.value / c.points:.3f}") for c in curves
    ]
    if len(curves) == 1 and (freedom := curves[0].points - len(result.names)) > 0:
        paragraphs.append(
            f"Its reduced chi-squared is {curves[0].value / freedom:.3f}, for {freedom:,} degrees "
            "of freedom: the points less the free parameters."
        )
    table = Table(("data", "chi-squared", "points", "per point"), rows, "<>>>") if rows else None
    return Section("Goodness of fit", paragraphs, table)


def mode_sections(result: Posterior) -> list[Section]:
    """A table of the modes, then the intervals of the heaviest."""
    listed, others = result.modes[:MOST_MODE_ROWS], result.modes[MOST_MODE_ROWS:]
    if len(listed) < 2:
        return []
    apart = separating_parameters(result.record.job.parameters, listed)[:3]
    head = ("mode", "weight", "draws", "best log-likelihood", *apart)
    rows = [
        (
            str(mode.number),
            weight_with_error(mode),
            f"{mode.draws:,}",
            "no draws" if mode.best_log_likelihood is None else f"{mode.best_log_likelihood:z.2f}",
            *(median_and_arms(mode.intervals[name])[0] if mode.intervals else "" for name in apart),
        )
        for mode in listed
    ]
    notes = []
    if others:
        weight = sum(mode.weight for mode in others)
        notes.append(f"Not listed: {len(others):,} more, of total weight {weight:.3g}.")
    if len(result.modes) > MOST_MODE_TABLES:
        notes.append("The JSON summary has every mode in full.")
    sections = [Section("Modes", notes, Table(head, rows, "<" + ">" * (len(head) - 1)))]
    for mode in result.sampled_modes()[:MOST_MODE_TABLES]:
        title = f"Mode {mode.number}, weight {weight_with_error(mode)}"
        sections.append(Section(title, table=interval_table(result, mode), kind="mode"))
    return sections


def evidence_section(result: Posterior) -> Section:
    if result.log_evidence is None:
        return Section("Evidence", [verdict.why_no_evidence(result)])
    figure = plus_minus(result.log_evidence, result.log_evidence_error)
    text = f"log Z = {figure} (natural log, one standard error)."
    if not result.converged:
        text += " The run has not converged, so the true error may be larger."
    note = result.record.job.evidence_note
    return Section("Evidence", [text, note] if note else [text])


def check_section(result: Posterior) -> Section:
    states = {True: "passed", False: "FAILED", None: "not made"}
    rows = [(check.name, states[check.passed], check.finding) for check in result.checks]
    return Section("Checks", table=Table(("check", "", "finding"), rows, "<<<"))


def time_shares(effort: Effort) -> dict[str, float]:
    """Each activity's share of the ranks' time; empty if none was measured."""
    seconds = {name: float(getattr(effort, name)) for name in ACTIVITIES}
    total = sum(seconds.values())
    return {name: each / total for name, each in seconds.items()} if total else {}


def time_section(effort: Effort) -> Section:
    shares = ", ".join(f"{name} {share:.0%}" for name, share in time_shares(effort).items())
    spent = f"{duration(effort.wall)} on {counted(effort.ranks, 'rank')}"
    usable = f"The job can use up to {counted(effort.usable_ranks, 'rank')}"
    if effort.ranks > effort.usable_ranks:
        usable += "; raise `walkers` to give the others work"
    return Section("Time", [f"{spent}: {shares}. {usable}." if shares else f"{spent}. {usable}."])
