"""For a kernel outside the package: pytest THIS_FILE --kernel FILE:CLASS. See docs/moves.md."""

import runpy

import numpy as np
import pytest
from invariance import MODEL, TOLERANCE, adapted, run

import ptmpi
from ptmpi.kernels.base import Kernel, Proposal, rescale


class Box(Kernel):
    """The one that is tested if none is given."""

    name = "box"

    def init(self, dim):
        return {"size": np.ones(1)}

    def propose(self, context, random):
        jump = context.parameters["size"][:, None] * (2 * random.uniform(context.space.dim) - 1)
        return Proposal(context.space.wrap(context.latent + jump))

    def adapt(self, old, score, draws, space):
        return {"size": rescale(old["size"], score, target=0.3, most=3)}


@pytest.fixture(scope="module")
def kernel(pytestconfig):
    path, _, name = (pytestconfig.getoption("--kernel") or f"{__file__}:Box").rpartition(":")
    return runpy.run_path(path)[name]()


@pytest.mark.parametrize(("tries", "accepted"), [(0, 0), (100, 0), (100, 100)])
def test_adaptation_copes_with_any_score(kernel, tries, accepted):
    adapted(kernel, tries, accepted)


@pytest.mark.parametrize("has_adapted", [False, True])
def test_it_keeps_the_cold_and_hot_posteriors(kernel, has_adapted):
    distances, moved = run(kernel, 40, parameters=adapted(kernel, 100, 20) if has_adapted else None)
    assert moved > 0.7
    assert distances.max() < TOLERANCE


@pytest.mark.slow
def test_the_same_bits_in_three_processes(kernel):
    keywords = {"moves": [kernel], "seed": 1, "max_evaluations": 30_000, "progress": False}
    one, three = (ptmpi.sample(MODEL, processes=n, layout="walkers", **keywords) for n in (1, 3))
    assert len(one.samples)
    np.testing.assert_array_equal(one.samples, three.samples)
