"""The commands that read a run: summary, report, export and compare."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.api import load
from ptmpi.cli.flags import Commands, add_command

if TYPE_CHECKING:
    from ptmpi.report.comparison import Comparison
    from ptmpi.result import Result


def add_commands(commands: Commands) -> None:
    folder: dict[str, Any] = {"metavar": "DIR", "type": Path, "help": "a run's output folder"}
    as_json: dict[str, Any] = {"action": "store_true", "help": "print JSON instead of text"}

    parser = add_command(commands, summary, "print a run's progress or results")
    parser.add_argument("folder", **folder)
    parser.add_argument("--json", **as_json)

    parser = add_command(commands, report, "write DIR/report.html, with the summary and plots")
    parser.add_argument("folder", **folder)
    instead = "write this .html file instead"
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=instead)

    parser = add_command(commands, export, "write the draws or a table for another program")
    parser.add_argument("folder", **folder)
    formats = "by suffix: .nc (ArviZ), .csv, .txt (GetDist) or .tex (a table of intervals)"
    parser.add_argument("file", metavar="FILE", type=Path, help=formats)

    parser = add_command(commands, compare, "print the evidences and Bayes factors of several runs")
    parser.add_argument("folders", nargs="+", **folder)
    parser.add_argument("--json", **as_json)


def open_run_or_selection(folder: Path) -> Result | Comparison:
    from ptmpi.report.comparison import ranked
    from ptmpi.store.selection import read_selection

    selection = read_selection(folder.expanduser())
    if selection is None or not (runs := selection.runs(folder.expanduser())):
        return load(folder)
    not_run = [value for value in selection.values if value not in runs]
    return ranked({value: load(run) for value, run in runs.items()}, selection.over, not_run)


def show(subject: Result | Comparison, as_json: bool) -> int:
    print(json.dumps(subject.to_dict(), indent=2) if as_json else subject)
    return 0


def summary(args: argparse.Namespace) -> int:
    return show(open_run_or_selection(args.folder), args.json)


def report(args: argparse.Namespace) -> int:
    from ptmpi.report.webpage import REPORT

    path = args.output or args.folder / REPORT
    print(f"Wrote {open_run_or_selection(args.folder).report(path)}")
    return 0


def export(args: argparse.Namespace) -> int:
    result = load(args.folder)
    print(f"Wrote {', '.join(map(str, result.export(args.file)))}")
    if not result.converged:
        print("The run has not converged: read its summary before using the export.")
    return 0


def compare(args: argparse.Namespace) -> int:
    from ptmpi.report.comparison import compare

    return show(compare({str(folder): load(folder) for folder in args.folders}), args.json)
