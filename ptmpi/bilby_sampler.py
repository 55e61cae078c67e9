"""ptmpi as one of bilby's samplers: `bilby.run_sampler(..., sampler="ptmpi")`."""

from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from bilby.core.sampler.base_sampler import Sampler
from bilby.core.utils import logger

from ptmpi.api import sample
from ptmpi.model import from_bilby
from ptmpi.model.adapters.bilby_priors import index_keys
from ptmpi.mpi.launch import is_first_process
from ptmpi.options import Options
from ptmpi.result import Result
from ptmpi.settings import Settings

DRAWS_PER_ESS = 4  # bilby post-processes every draw, and more than this add nothing
KEYWORDS = {field.name: field.default for cls in (Settings, Options) for field in fields(cls)}


class Ptmpi(Sampler):  # type: ignore[misc]
    """Takes the keywords of `ptmpi.sample`. The run is saved in OUTDIR/ptmpi_LABEL."""

    sampler_name = "ptmpi"
    sampling_seed_key = "seed"
    default_kwargs: ClassVar[dict[str, Any]] = KEYWORDS | {"seed": None, "resume": True}

    def log_likelihood(self, theta: Any) -> Any:
        """bilby tries the likelihood before the run, and would pass an index as a float."""
        indices, keys = index_keys(self.priors), self.search_parameter_keys
        return super().log_likelihood(
            [int(x) if key in indices else x for key, x in zip(keys, theta, strict=True)]
        )

    def run_sampler(self) -> Any:
        keywords = dict(self.kwargs)
        folder = Path(keywords["output"] or Path(self.outdir, f"ptmpi_{self.label}"))
        if not keywords.pop("resume") and is_first_process() and folder.exists():
            backups = (folder.with_name(f"{folder.name}.old{number}") for number in count(1))
            folder.rename(next(backup for backup in backups if not backup.exists()))
        model = from_bilby(self.likelihood, self.priors, use_ratio=bool(self.use_ratio))
        keywords |= {"output": folder, "processes": keywords["processes"] or self.npool}
        run = sample(model, **keywords)
        if run.status == "stopped":
            raise SystemExit(self.exit_code)  # as bilby's samplers do after a checkpoint
        if not run.converged:
            logger.warning(f"ptmpi did not converge:\n{run.summary()}")
        self._fill_result(run)
        if not is_first_process():
            # Every rank gets the result, and bilby would have them all write the same file.
            self.result.save_to_file = lambda *args, **kwargs: None
        return self.result

    def _fill_result(self, run: Result) -> None:
        result, total = self.result, len(run.samples)
        kept = min(total, max(int(DRAWS_PER_ESS * run.ess), 1000))
        rows = np.linspace(0, total - 1, kept).astype(int)
        columns = [run.names.index(key) for key in self.search_parameter_keys]
        result.samples = run.samples[rows][:, columns]
        result.log_likelihood_evaluations = run.log_likelihood[rows]
        result.log_evidence = np.nan if run.log_evidence is None else run.log_evidence
        result.log_evidence_err = np.nan if run.log_evidence is None else run.log_evidence_error
        result.num_likelihood_evaluations = run.evaluations
        verdict = {"converged": run.converged, "ess": run.ess, "seed": run.seed}
        result.meta_data = (result.meta_data or {}) | {"ptmpi": verdict}
