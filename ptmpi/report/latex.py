"""LaTeX: a table of intervals that needs no package, and labels for GetDist."""

import re
import unicodedata

from ptmpi.analysis.intervals import Interval
from ptmpi.analysis.modes import Mode
from ptmpi.analysis.posterior import Posterior
from ptmpi.record import Parameter
from ptmpi.report.document import printable
from ptmpi.report.numbers import limit, median_and_arms, plus_minus, weight_with_error
from ptmpi.report.verdict import headline, is_trusted

MOST_MODES = 4  # columns that fit a page
SPECIAL = {each: f"\\{each}" for each in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{SUN}": r"$\odot$",
    "\N{CIRCLED DOT OPERATOR}": r"$\odot$",
    "\N{CIRCLED PLUS}": r"$\oplus$",
}
for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ":  # pdfLaTeX has these in mathematics only
    command = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    SPECIAL[letter] = f"$\\{command.title() if letter.isupper() else command.lower()}$"
# In a GetDist label, which is mathematics, # starts a comment and ! stands for a backslash.
# Matplotlib, which sets the labels, has no symbols for the last three.
GETDIST_SPECIAL = {each: f"\\{each}" for each in "$%_{} "} | {
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "#": r"\sharp ",
    "!": r"\ ",
    '"': "''",
    "`": "'",
    "&": r"\ and\ ",
}


def escape(text: str) -> str:
    def character(each: str) -> str:
        form = unicodedata.decomposition(each).partition(" ")[0]
        if script := {"<super>": "textsuperscript", "<sub>": "textsubscript"}.get(form):
            return f"\\{script}{{{escape(unicodedata.normalize('NFKC', each))}}}"
        return SPECIAL.get(each, each)

    return "".join(map(character, unicodedata.normalize("NFC", text)))


def split_math(text: str) -> list[str]:
    """Plain text at even places, and at odd ones the mathematics from between dollar signs."""
    return re.split(r"\$([^$]+)\$", printable(text))


def split_label(parameter: Parameter) -> list[str]:
    """A label may hold mathematics, but a name that stands in for one is plain text."""
    label = parameter.label
    return [printable(label)] if label == parameter.name else split_math(label)


def getdist_label(parameter: Parameter) -> str:
    def upright(text: str) -> str:
        return rf"\mathrm{{{text.translate(str.maketrans(GETDIST_SPECIAL))}}}" if text else ""

    return "".join(p if i % 2 else upright(p) for i, p in enumerate(split_label(parameter)))


def row_label(parameter: Parameter) -> str:
    def joined(pieces: list[str]) -> str:
        return "".join(f"${p}$" if i % 2 else escape(p) for i, p in enumerate(pieces))

    unit = f" ({joined(split_math(parameter.unit))})" if parameter.unit else ""
    # Braces keep a leading [ or * from the row break before it.
    return f"{{{joined(split_label(parameter))}{unit}}}"


def mathematics(text: str) -> str:
    text = re.sub(r"e([+-]\d+)", lambda match: rf"\times10^{{{int(match[1])}}}", text)
    return "$" + text.replace("+/-", r"\pm") + "$"


def cell(interval: Interval) -> str:
    median, down, up = median_and_arms(interval)
    return mathematics(f"{{{median}}}^{{+{up}}}_{{-{down}}}")


def column_cells(result: Posterior, mode: Mode | None) -> list[str]:
    """For each parameter, and then for each combination."""
    if mode and not mode.quotable:
        return ["--"] * (len(result.columns) + len(result.combinations))
    number, own = mode.number if mode else None, (mode or result).intervals
    cells = {name: cell(each) for name, each in own.items()}
    for name, one_sided in result.limits(number).items():
        cells[name] = rf"{mathematics(limit(*one_sided, own[name]))} (95\%)"
    for name, (top, *_) in () if mode else result.probabilities.items():
        cells[name] = f"{mathematics(f'{top.value:.10g}')} ($P = {top.probability:.3f}$)"
    combined = (cell(c.interval) if c.mode == number else "--" for c in result.combinations)
    return [*cells.values(), *combined]


def interval_table(result: Posterior) -> str:
    """Medians with 68% intervals. Each mode gets a column: a median across modes misleads."""
    modes = result.modes[:MOST_MODES] if len(result.modes) > 1 else ()
    footer = []
    if result.log_evidence is not None:
        evidence = plus_minus(result.log_evidence, result.log_evidence_error)
        footer.append(rf"$\ln Z$ = {mathematics(evidence)}")
    if any(mode.quotable for mode in modes):
        head = [f"Mode {mode.number}" for mode in modes]
        rows = [["Weight", *(mathematics(weight_with_error(mode)) for mode in modes)]]
        columns = [column_cells(result, mode) for mode in modes]
        if len(modes) < len(result.modes):
            footer.append(f"The heaviest {len(modes)} of {len(result.modes)} modes")
    else:
        head, rows, columns = ["Median and 68\\% interval"], [], [column_cells(result, None)]
        if modes:
            footer.append(f"Over all {len(result.modes)} modes")
    labels = [f"{{{escape(printable(each.expression))}}}" for each in result.combinations]
    rows += map(list, zip([*map(row_label, result.columns), *labels], *columns, strict=True))
    if not is_trusted(result):
        footer.append(headline(result))
    lines = [
        r"\begingroup\renewcommand{\arraystretch}{1.4}",
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\hline",
        " & ".join(["Parameter", *head]) + r" \\ \hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        *(rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{{note}}} \\" for note in footer),
        r"\end{tabular}\endgroup",
    ]
    return "\n".join(lines) + "\n"
