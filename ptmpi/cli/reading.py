"""The commands that read a run: summary, report, export and compare."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptmpi.report.comparison import Comparison
    from ptmpi.result import Result


def add_commands(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        description = f"{purpose[0].upper()}{purpose[1:]}."
        return subparsers.add_parser(name, help=purpose, description=description)

    folder: dict[str, Any] = {"metavar": "DIR", "type": Path, "help": "a run's output folder"}
    as_json: dict[str, Any] = {"action": "store_true", "help": "print JSON instead of text"}

    parser = command("summary", "print a run's progress or results")
    parser.add_argument("folder", **folder)
    parser.add_argument("--json", **as_json)
    parser.set_defaults(handler=summary)

    parser = command("report", "write DIR/report.html, with the summary and plots")
    parser.add_argument("folder", **folder)
    parser.add_argument("--output", metavar="FILE", type=Path, help="write this .html file instead")
    parser.set_defaults(handler=report)

    parser = command("export", "write the draws or a table for another program")
    parser.add_argument("folder", **folder)
    formats = "by suffix: .nc (ArviZ), .csv, .txt (GetDist) or .tex (a table of intervals)"
    parser.add_argument("file", metavar="FILE", type=Path, help=formats)
    parser.set_defaults(handler=export)

    parser = command("compare", "print the evidences and Bayes factors of several runs")
    parser.add_argument("folders", nargs="+", **folder)
    parser.add_argument("--json", **as_json)
    parser.set_defaults(handler=compare)


def open_run(folder: Path) -> "Result":
    from ptmpi.api import load  # here, so that --help does not wait for NumPy

    return load(folder)


def open_run_or_selection(folder: Path) -> "Result | Comparison":
    from ptmpi.report.comparison import ranked
    from ptmpi.store.selection import read_selection

    selection = read_selection(folder.expanduser())
    if selection is None or not (runs := selection.runs(folder.expanduser())):
        return open_run(folder)
    not_run = [value for value in selection.values if value not in runs]
    return ranked({value: open_run(run) for value, run in runs.items()}, selection.over, not_run)


def show(subject: "Result | Comparison", as_json: bool) -> int:
    print(json.dumps(subject.to_dict(), indent=2) if as_json else subject)
    return 0


def summary(args: argparse.Namespace) -> int:
    return show(open_run_or_selection(args.folder), args.json)


def report(args: argparse.Namespace) -> int:
    path = args.output or args.folder / "report.html"
    print(f"Wrote {open_run_or_selection(args.folder).report(path)}")
    return 0


def export(args: argparse.Namespace) -> int:
    result = open_run(args.folder)
    print(f"Wrote {', '.join(map(str, result.export(args.file)))}")
    if not result.converged:
        print("The run has not converged: read its summary before using the export.")
    return 0


def compare(args: argparse.Namespace) -> int:
    from ptmpi.report.comparison import compare

    return show(compare({str(folder): open_run(folder) for folder in args.folders}), args.json)
