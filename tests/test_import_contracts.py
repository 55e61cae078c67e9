"""The import contracts in pyproject.toml reject what they are meant to."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ADDED = {
    "identity/sideways.py": "import ptmpi.report",
    "store/upward.py": "import ptmpi.run",
    "unlisted.py": "",
    "run/first/__init__.py": "import ptmpi.run.second",
    "run/second/__init__.py": "import ptmpi.run.first",
}


@pytest.mark.skipif(not shutil.which("lint-imports"), reason="needs the extra [lint]")
def test_sideways_upward_unlisted_and_circular_imports_are_rejected(tmp_path):
    shutil.copytree(ROOT / "ptmpi", tmp_path / "ptmpi", ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for name, source in ADDED.items():
        (tmp_path / "ptmpi" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "ptmpi" / name).write_text(source)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run("lint-imports", cwd=tmp_path, env=env, capture_output=True, text=True)
    said = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert "ptmpi.identity is not allowed to import ptmpi.report" in said
    assert "ptmpi.store is not allowed to import ptmpi.run" in said
    assert "not listed as layers: - ptmpi.unlisted" in said
    assert "No cycles are allowed in ptmpi.run" in said
