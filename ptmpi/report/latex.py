"""A LaTeX table of intervals that needs no package."""

import re
import unicodedata

from ptmpi.analysis.intervals import Interval
from ptmpi.analysis.posterior import Posterior
from ptmpi.record import Parameter
from ptmpi.report.numbers import median_and_arms, plus_minus
from ptmpi.report.text import printable
from ptmpi.report.verdict import headline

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
GREEK = [
    "alpha",
    "beta",
    "gamma",
    "delta",
    "epsilon",
    "zeta",
    "eta",
    "theta",
    "iota",
    "kappa",
    "lambda",
    "mu",
    "nu",
    "xi",
]
GREEK += ["pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"]
GREEK += [
    "Gamma",
    "Delta",
    "Theta",
    "Lambda",
    "Xi",
    "Pi",
    "Sigma",
    "Upsilon",
    "Phi",
    "Psi",
    "Omega",
]
for command in GREEK:  # pdfLaTeX has these letters in mathematics only
    case = "CAPITAL" if command.istitle() else "SMALL"
    spelling = command.upper().replace("LAMBDA", "LAMDA")
    SPECIAL[unicodedata.lookup(f"GREEK {case} LETTER {spelling}")] = f"$\\{command}$"


def escape(text: str) -> str:
    def character(each: str) -> str:
        form = unicodedata.decomposition(each).partition(" ")[0]
        if script := {"<super>": "textsuperscript", "<sub>": "textsubscript"}.get(form):
            return f"\\{script}{{{escape(unicodedata.normalize('NFKC', each))}}}"
        return SPECIAL.get(each, each)

    return "".join(map(character, unicodedata.normalize("NFC", printable(text))))


def escape_outside_math(text: str) -> str:
    """A label or unit may hold mathematics between dollar signs."""
    pieces = re.split(r"(\$[^$]+\$)", text)
    return "".join(piece if index % 2 else escape(piece) for index, piece in enumerate(pieces))


def row_label(parameter: Parameter) -> str:
    named = parameter.label == parameter.name
    label = escape(parameter.name) if named else escape_outside_math(parameter.label)
    unit = f" ({escape_outside_math(parameter.unit)})" if parameter.unit else ""
    return f"{{{label}{unit}}}"  # braces keep a leading [ or * from the row break before it


def mathematics(text: str) -> str:
    text = re.sub(r"e([+-]\d+)", lambda match: rf"\times10^{{{int(match[1])}}}", text)
    return "$" + text.replace("+/-", r"\pm") + "$"


def cell(interval: Interval) -> str:
    median, down, up = median_and_arms(interval)
    return mathematics(f"{{{median}}}^{{+{up}}}_{{-{down}}}")


def interval_table(result: Posterior) -> str:
    """Medians with 68% intervals. Each mode gets a column: a median across modes misleads."""
    modes = [mode for mode in result.modes if mode.intervals][:MOST_MODES]
    several = len(result.modes) > 1 and bool(modes)
    columns = [mode.intervals for mode in modes] if several else [result.intervals]
    head = [f"Mode {mode.number}" for mode in modes] if several else ["Median and 68\\% interval"]
    rows = [[row_label(p), *(cell(each[p.name]) for each in columns)] for p in result.columns]
    if several:
        weights = (mathematics(plus_minus(mode.weight, mode.weight_error)) for mode in modes)
        rows.insert(0, ["Weight", *weights])
    footer = []
    if result.log_evidence is not None:
        evidence = plus_minus(result.log_evidence, result.log_evidence_error)
        footer.append(rf"$\ln Z$ = {mathematics(evidence)}")
    if several and len(modes) < len(result.modes):
        footer.append(f"The heaviest {len(modes)} of {len(result.modes)} modes")
    if headline(result) != "Converged":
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
