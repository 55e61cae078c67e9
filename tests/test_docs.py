"""Runs the manual's Python examples: each page as one script, in an empty folder."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import slow
from synthetic_records import two_modes

import ptmpi
from ptmpi.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANY_RUNS = "results.md", "moves.md", "models.md", "dynamic-temperature.md"
BLOCK = re.compile(r"^( *)```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def script(page):
    """The page's Python blocks, each on its own line numbers, so that a traceback finds it."""
    text, source = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        source += "\n" * (text.count("\n", 0, block.start(2)) - source.count("\n"))
        source += re.sub(f"(?m)^{block[1]}", "", block[2])
    return source


@pytest.mark.parametrize(
    "page",
    [slow(page) if page.name in MANY_RUNS else page for page in filter(script, PAGES)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(script(page), encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def help_text(capsys, *command):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_the_reference_names_everything_public(capsys):
    commands = re.findall(r"(?m)^    (\w+)  ", help_text(capsys))
    assert "run" in commands
    flags = re.findall(r"--(?!no-)[\w-]+", " ".join(help_text(capsys, each) for each in commands))
    attributes = [name for name in dir(two_modes()) if not name.startswith("_")]
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    code = " ".join(re.findall(r"`([^`]*)`", text)).replace("-", "_")
    names = {name.strip("-").replace("-", "_") for name in (*commands, *flags)}
    names |= {*ptmpi.__all__, *attributes} - {"thinned", "columns", "sampled_modes"}
    assert names - {word.strip("_") for word in re.findall(r"\w+", code)} == set()
