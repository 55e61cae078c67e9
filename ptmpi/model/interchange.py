"""Components that the likelihood cannot tell apart, such as planets with the same priors.

n of them make n! copies of every mode. The model keeps the one copy in which their first
parameters rise, which is 1/n! of the prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lgamma

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.errors import InputError
from ptmpi.record import Parameter


@dataclass(frozen=True)
class Interchange:
    columns: Ints  # (components, parameters of each)

    @classmethod
    def of(cls, components: Sequence[Ints], parameters: Sequence[Parameter]) -> "Interchange":
        priors = {tuple(parameters[column].prior for column in each) for each in components}
        used = [column for each in components for column in each]
        if len(priors) > 1 or len(set(used)) < len(used):
            raise InputError(
                "interchangeable components need their own parameters and equal priors"
            )
        if any(parameters[column].prior.startswith(("flat", "log_prior")) for column in used):
            # Their references follow their guesses, so latent values cannot be exchanged.
            raise InputError("interchangeable components cannot have Flat priors: give bounds")
        return cls(np.array(components))

    @property
    def log_copies(self) -> float:
        return lgamma(len(self.columns) + 1)

    def in_order(self, rows: Floats) -> Bools:
        return np.asarray((np.diff(rows[:, self.columns[:, 0]], axis=1) >= 0).all(axis=1))

    def sort(self, rows: Floats) -> Floats:
        """Latent or user coordinates, (n, dim), with the components put in order."""
        order = np.argsort(rows[:, self.columns[:, 0]], axis=1, kind="stable")
        result = rows.copy()
        result[:, self.columns] = rows[np.arange(len(rows))[:, None, None], self.columns[order]]
        return result
