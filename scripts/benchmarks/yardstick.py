"""The outside yardstick: targets with exact answers, a score, and adapters to other samplers.

It is not part of this project. It is read from ../shared/yardstick, or from $PTMPI_YARDSTICK.
"""

import os
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("PTMPI_YARDSTICK", Path(__file__).parents[3] / "shared" / "yardstick"))
if not (FOLDER / "targets.py").exists():
    raise SystemExit(f"no yardstick in {FOLDER}; set PTMPI_YARDSTICK to its folder")
sys.path.append(str(FOLDER))
sys.dont_write_bytecode = True

import race  # noqa: E402
from peers import Run  # noqa: E402
from score import LEVELS, Scorer, true_ess  # noqa: E402
from targets import TARGETS, Target, make  # noqa: E402

__all__ = ["LEVELS", "TARGETS", "Run", "Scorer", "Target", "make", "race", "true_ess"]
