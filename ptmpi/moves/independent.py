"""Independent draws from the rung's mixture. They hop between modes and give the evidence."""

import numpy as np

from ptmpi.moves.base import Cells, Move, Proposal
from ptmpi.noise import Noise


class Independent(Move):
    name = "mixture"
    least_share = 0.15
    is_local = False

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        mixture, space = cells.mixture, cells.space
        stretch = np.sqrt(mixture.dof[:, None] / noise.chi_squared(cells.all_dof))
        whitened = noise.normal(space.dim) * stretch[..., None]
        latent, inside = mixture.place(whitened, noise.choice(mixture.weights[..., None]), space)
        old, new = mixture.log_density(cells.latent, space), mixture.log_density(latent, space)
        return Proposal(latent, np.where(inside, old - new, -np.inf), log_densities=(old, new))
