"""Components that the likelihood cannot tell apart, such as planets with the same priors.

n of them make n! copies of every mode. The model keeps the one copy in which their first
parameters rise, which is 1/n! of the prior. The later parameters break ties, and then the latent
values, so that the share is 1/n! for discrete priors too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.errors import InputError
from ptmpi.model.joint import JointPrior, differing
from ptmpi.symmetry import Symmetry


@dataclass(frozen=True)
class Interchange:
    columns: Ints  # (components, parameters of each)

    @classmethod
    def of(cls, components: Sequence[Ints], prior: JointPrior) -> Interchange:
        used = np.concatenate(components)
        if prior.flat[used].any():
            # Their references follow their guesses, so latent values cannot be exchanged.
            raise InputError("interchangeable components cannot have Flat priors: give bounds")
        alike = len(set(map(len, components))) == 1 and len(set(used)) == len(used)
        if not alike or not (found := cls(np.array(components)))._is_symmetric(prior):
            raise InputError(
                "interchangeable components need their own parameters and equal priors"
            )
        return found

    def _is_symmetric(self, prior: JointPrior) -> bool:
        """Whether exchanging latent values exchanges the parameters, and changes nothing else."""
        latent = prior.probes(64)
        turn = np.tile(np.roll(np.arange(len(self.columns)), 1), (len(latent), 1))
        before = self._symmetry.permute(prior.to_points(latent), turn)
        return not differing(before, prior.to_points(self._symmetry.permute(latent, turn))).any()

    @property
    def _symmetry(self) -> Symmetry:
        return Symmetry(self.columns)

    @property
    def log_copies(self) -> float:
        return self._symmetry.log_copies

    def in_order(self, latent: Floats, keys: Floats) -> Bools:
        return np.asarray((self._order(latent, keys) == np.arange(len(self.columns))).all(axis=1))

    def sort(self, latent: Floats, keys: Floats) -> Floats:
        """`latent`, (n, dim), with the components put in order. `keys` rise with the points."""
        return self._symmetry.permute(latent, self._order(latent, keys))

    def _order(self, latent: Floats, keys: Floats) -> Ints:
        last_first = [keys[:, columns] for columns in self.columns.T[::-1]]
        return np.asarray(np.lexsort([latent[:, self.columns[:, 0]], *last_first]))
