"""Share a rung's steps among the moves, by what each has been achieving."""

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.engine.steps.stepping import TRAVEL_UNIT

EXPLORING = 0.35  # of the steps, for the lesser moves, until the walkers have settled
BRISK = 0.25  # the squared jump a step from which the best move needs no help from the others
LEADING = 0.6  # of the steps, for moves that are carrying the walkers somewhere new


def drifts(scores: Floats, travel: Floats, errors: float) -> Floats:
    """Each move's mean change in log-likelihood for each try, where that is `errors` from zero.

    In equilibrium it is zero for every move. The arguments are one rung's part of a `Tally`.
    """
    tries, rise = scores[:, 0].sum(axis=1), scores[:, 3].sum(axis=1)
    clear = rise**2 > errors**2 * TRAVEL_UNIT * travel[:, -1] + TRAVEL_UNIT**2
    mean = np.abs(rise) / TRAVEL_UNIT / np.maximum(tries, 1)
    return np.where(clear & (mean > 0.02), mean, 0)


def best_shares(gains: Floats, drift: Floats, least: Floats, local: Bools, doubt: float) -> Floats:
    """Favour the moves that go furthest along whichever parameters are slowest.

    Independent draws score well within the known posterior, but only local moves extend it or
    free a walker that is stuck, so a share `doubt` goes to them.
    """
    usable = least > 0
    shares = even = usable / usable.sum()
    gains = gains + 1e-6
    for _ in range(16):
        shares = shares * (gains @ (shares @ gains) ** -2)
        shares /= shares.sum()
    doubt = max(doubt, 0.6 * (1 - float((shares @ gains).min()) / BRISK))
    reach = usable * gains.max(axis=1) ** 2 * np.where(local, 1, 1e-6)
    shares = (1 - doubt) * shares + doubt * (0.8 * reach / reach.sum() + 0.2 * even)
    drift = drift * usable
    if drift.any():
        shares = (1 - LEADING) * shares + LEADING * drift**2 / np.square(drift).sum()
    return np.asarray(least + max(0.0, 1 - least.sum()) * shares)
