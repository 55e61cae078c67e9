"""What a round's own independent draws show of mass that the walkers lack."""

from types import SimpleNamespace

import numpy as np
import pytest

from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.reseeding import SHARE_PER_DRAW, among_proposals
from ptmpi.walkers import Walkers

DRAWS = 1000


def found(heavy, excess, held=0.0):
    """The first `heavy` draws have this `excess`, and the rest have none."""
    latent = np.arange(1.0 * DRAWS).reshape(1, 1, DRAWS, 1)
    log_weight = excess * (latent[..., 0] < heavy)
    decisions = SimpleNamespace(independent=np.ones((1, 1), bool), log_weight=log_weight)
    trace = SimpleNamespace(
        decisions=decisions, proposals=Walkers.plain(latent, latent, log_weight)
    )
    return among_proposals(trace, Coverage(1.0, None, 0.0, np.resize(held, 256)))


def test_heavy_draws_are_a_find_of_their_own_mass():
    find = found(20, np.log(25))
    assert find.states.latent.ravel().tolist() == list(range(20))
    assert find.missed == pytest.approx(0.5 / 1.5)


def test_a_few_draws_replace_only_a_few_states_however_heavy():
    assert found(4, 20.0).missed == pytest.approx(4 * SHARE_PER_DRAW)


def test_there_is_no_find_in_little_mass_or_under_a_rough_proposal():
    assert found(0, 0.0) is None
    assert found(3, np.log(10)) is None
    assert found(20, 20.0, held=[0, 0, 4.0]) is None
