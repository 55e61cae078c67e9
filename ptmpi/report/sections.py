"""What the summary says, as paragraphs and tables that text and HTML both render."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptmpi.analysis.intervals import Interval, nearest_turn
from ptmpi.analysis.modes import telling_parameters
from ptmpi.analysis.posterior import NOTABLE_WEIGHT, Posterior
from ptmpi.record import BestFit, Check, Effort, Parameter
from ptmpi.report import verdict
from ptmpi.report.numbers import counted, duration, median_and_arms, plus_minus, precision, rounded

MOST_MODE_TABLES = 6
ACTIVITIES = ("likelihood", "stepping", "waiting", "tuning", "saving")


@dataclass(frozen=True)
class Table:
    head: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    align: str  # "<" or ">" for each column


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.table)


def summary_sections(result: Posterior) -> list[Section]:
    effort = result.record.outcome.effort
    grounds = [check_section(result.checks), time_section(effort)]
    return [verdict_section(result), *finding_sections(result), *filter(None, grounds)]


def verdict_section(result: Posterior) -> Section:
    next_step = f"Next: {verdict.next_step(result)}"
    paragraphs = [verdict.verdict(result), *verdict.failures(result), next_step]
    return Section(verdict.headline(result), paragraphs)


def finding_sections(result: Posterior) -> list[Section]:
    """What the run says of the posterior, without the sections that would be empty."""
    notices = Section("Notices", verdict.notices(result))
    sections = [
        notices,
        parameter_section(result),
        *mode_sections(result),
        evidence_section(result),
    ]
    return list(filter(None, sections))


def interval_table(
    columns: Sequence[Parameter], intervals: dict[str, Interval], best: Sequence[float]
) -> Table | None:
    """`best` covers the free parameters, which come first, or is empty."""
    if not intervals:
        return None
    rows = []
    for column, parameter in enumerate(columns):
        interval = intervals[parameter.name]
        error = precision(interval)
        median, down, up = median_and_arms(interval)
        wide = f"{rounded(interval.low_95, error)} to {rounded(interval.high_95, error)}"
        top = ""
        if column < len(best):
            top = rounded(nearest_turn(best[column], interval.median, parameter), error)
        kind = "circular" if parameter.periodic else "derived" if not parameter.prior else ""
        note = ", ".join(filter(None, (parameter.unit, kind)))
        rows.append((parameter.name, median, f"-{down} +{up}", wide, top, note))
    return Table(("parameter", "median", "68%", "95% interval", "best fit", ""), rows, "<>>>><")


def parameter_section(result: Posterior) -> Section:
    if result.best_fit and not result.intervals:
        return best_point_section(result, result.best_fit)
    paragraphs = []
    several = len(result.modes) > 1
    if several and result.intervals and 1 - result.modes[0].weight >= NOTABLE_WEIGHT:
        paragraphs.append(
            f"These figures mix {len(result.modes)} separate modes. A median taken across modes "
            "may describe no solution at all: quote each mode's own, with its weight."
        )
    if result.fixed:
        values = ", ".join(f"{name} = {value:.10g}" for name, value in result.fixed.items())
        paragraphs.append(f"Fixed: {values}.")
    best = result.best_fit.point.tolist() if result.best_fit else []
    title = "Parameters, over all modes" if several else "Parameters"
    return Section(title, paragraphs, interval_table(result.columns, result.intervals, best))


def best_point_section(result: Posterior, best: BestFit) -> Section:
    parameters = zip(result.record.job.parameters, best.point, strict=True)
    rows = [(each.name, f"{value:.10g}", each.unit) for each, value in parameters]
    height = f"Its log-likelihood is {best.log_likelihood:z.2f}."
    return Section("Best point found", [height], Table(("parameter", "value", ""), rows, "<><"))


def mode_sections(result: Posterior) -> list[Section]:
    modes = result.modes
    if len(modes) < 2:
        return []
    shown = [mode for mode in modes if mode.intervals][:MOST_MODE_TABLES]
    apart = telling_parameters(result.record.job.parameters, shown)[:3]
    rows = [
        (
            str(mode.number),
            plus_minus(mode.weight, mode.weight_error),
            "no draws" if mode.best_log_likelihood is None else f"{mode.best_log_likelihood:z.2f}",
            *(median_and_arms(mode.intervals[name])[0] if mode.intervals else "" for name in apart),
        )
        for mode in modes
    ]
    head = ("mode", "weight", "best log-likelihood", *apart)
    paragraphs = []
    if sum(bool(mode.intervals) for mode in modes) > len(shown):
        paragraphs.append(
            f"The heaviest {len(shown)} follow in full; the JSON summary has them all."
        )
    sections = [Section("Modes", paragraphs, Table(head, rows, "<" + ">" * (len(head) - 1)))]
    for mode in shown:
        best = [] if mode.best_point is None else mode.best_point.tolist()
        title = f"Mode {mode.number}, weight {plus_minus(mode.weight, mode.weight_error)}"
        sections.append(Section(title, table=interval_table(result.columns, mode.intervals, best)))
    return sections


def evidence_section(result: Posterior) -> Section:
    note = result.record.job.evidence_note
    if result.log_evidence is None:
        return Section("Evidence", [verdict.why_no_evidence(result)])
    figure = plus_minus(result.log_evidence, result.log_evidence_error)
    doubt = (
        "" if result.converged else " The run has not converged, so the true error may be larger."
    )
    paragraphs = [f"log Z = {figure} (natural log, one standard error).{doubt}", note]
    return Section("Evidence", list(filter(None, paragraphs)))


def check_section(checks: Sequence[Check]) -> Section:
    states = {True: "passed", False: "FAILED", None: "not made"}
    rows = [(check.name, states[check.passed], check.finding) for check in checks]
    return Section("Checks", table=Table(("check", "", "finding"), rows, "<<<") if rows else None)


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
