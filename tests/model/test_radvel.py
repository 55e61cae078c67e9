import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import ptmpi
from ptmpi.errors import InputError
from ptmpi.model import from_radvel

radvel = pytest.importorskip("radvel")
priors = radvel.prior
RNG = np.random.default_rng(0)
TIMES = 2_455_000 + np.sort(RNG.uniform(0, 100, 30))
VELOCITY = 3 - 8 * np.sin(2 * np.pi * (TIMES - 2_455_050) / 11) + RNG.normal(0, 2, 30)


def posterior(free, *given, basis="per tc e w k", linear=False):
    params = radvel.Parameters(1, basis="per tc e w k")
    for name, value in {"per1": 11, "tc1": 2_455_050, "e1": 0.1, "w1": 1, "k1": 8}.items():
        params[name] = radvel.Parameter(value)
    params = params.basis.to_any_basis(params, basis)
    params["gamma"], params["jit"] = radvel.Parameter(3, linear=linear), radvel.Parameter(1)
    for name, each in params.items():
        each.vary = name in free.split()
    model = radvel.RVModel(params, time_base=2_455_050)
    found = radvel.posterior.Posterior(
        radvel.likelihood.RVLikelihood(model, TIMES, VELOCITY, np.full(30, 2.0))
    )
    found.priors += given
    return found


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("k1", [], "flat"),
        ("k1", [priors.PositiveKPrior(1)], "flat above 0"),
        ("k1", [priors.Gaussian("k1", 5, 3)], "normal(5, 3)"),
        (
            "k1",
            [priors.Gaussian("k1", 5, 3), priors.PositiveKPrior(1)],
            "normal(5, 3) cut to (0, inf)",
        ),
        (
            "k1",
            [priors.Jeffreys("k1", 1, 99), priors.HardBounds("k1", 2, 200)],
            "loguniform(2, 99)",
        ),
        ("k1", [priors.ModifiedJeffreys("k1", 0, 99, -1)], "loguniform(0, 99) with a knee at 1"),
        ("e1", [priors.EccentricityPrior(1, 0.8), priors.Gaussian("k1", 0, 1)], "uniform(0, 0.8)"),
        ("w1", [priors.EccentricityPrior(1)], "periodic(-3.14159265359, 3.14159265359)"),
        ("w1", [priors.HardBounds("w1", 0, 2 * np.pi)], "periodic(0, 6.28318530718)"),
        ("w1", [priors.HardBounds("w1", 0, 2)], "uniform(0, 2)"),
    ],
)
def test_priors_in_closed_form(name, given, words):
    model = from_radvel(posterior(name, *given))
    assert model.parameters[0].prior == words
    assert model.log_evidence_offset == (None if "flat" in words else 0)


@pytest.mark.parametrize(
    "basis", [name for name in radvel.basis.BASIS_NAMES if "tc tp" not in name]
)
def test_the_posterior_is_radvels_in_every_basis(basis):
    names = [f"{name}1" for name in basis.split()]
    post = posterior(
        " ".join(names), priors.EccentricityPrior(1), priors.PositiveKPrior(1), basis=basis
    )
    start = post.get_vary_params()
    post.priors += [priors.Gaussian(name, x, 0.7) for name, x in zip(names, start, strict=True)]
    post.priors += [
        priors.Gaussian(names[0], start[0], 2),
        priors.SecondaryEclipsePrior(1, 2_455_055, 3),
    ]
    model = from_radvel(post)
    np.testing.assert_array_equal(post.get_vary_params(), start)
    found = model.evaluate(model.space.draw(np.random.default_rng(0), 30), nan_is_zero=False)
    theirs = np.array([post.logprob_array(x) for x in found.points])
    allowed = theirs > -np.inf
    np.testing.assert_array_equal(found.log_likelihood > -np.inf, allowed)
    points = found.points[allowed]
    own = found.log_likelihood[allowed] + model.log_prior(points) - model.log_correction(points)
    assert np.ptp(own - theirs[allowed]) < 1e-6

    folded, _ = model.curves(start[None], start)
    post.set_vary_params(start)
    np.testing.assert_allclose(folded.y - folded.fitted, post.residuals())
    np.testing.assert_allclose(
        np.interp(folded.x, folded.grid, folded.predictions[0]), folded.fitted, atol=0.01
    )
    assert folded.title == "Planet 1, folded on 11"


def test_the_eccentricity_prior_is_a_disc():
    basis = "per tc secosw sesinw k"
    post = posterior("secosw1 sesinw1", priors.EccentricityPrior(1, 0.5), basis=basis)
    # The disc fills pi / 4 of its square, and radvel's density is 1 / 0.5.
    assert from_radvel(post).log_evidence_offset == pytest.approx(-np.log(np.pi / 2), abs=0.006)


def test_numerical_and_user_priors_are_proper():
    ramp = priors.UserDefinedPrior(["k1"], lambda x: np.log(x[0] / 50), "", lambda u: 10 * u**0.5)
    assert from_radvel(posterior("k1", ramp)).log_evidence_offset == pytest.approx(
        np.log(10), abs=0.006
    )
    model = from_radvel(posterior("k1", priors.NumericalPrior(["k1"], RNG.normal(8, 1, 50))))
    width = model.parameters[0].high - model.parameters[0].low
    assert model.log_evidence_offset == pytest.approx(np.log(width), abs=0.006)


def test_the_evidence_is_that_of_a_grid():
    post = posterior("k1", priors.Gaussian("k1", 2, 5), priors.PositiveKPrior(1), linear=True)
    grid = np.arange(0.025, 20, 0.05)
    terms = [post.logprob_array([k]) for k in grid]
    exact = logsumexp(terms) + np.log(0.05) - stats.norm.logsf(0, 2, 5)
    model = from_radvel(post)
    result = ptmpi.sample(model, seed=1, progress=False)
    assert result.converged
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error < 0.2
    assert "linear gamma" in model.evidence_note


def test_what_is_refused():
    post = posterior("k1", priors.HardBounds("k1", 0, 20))
    with pytest.raises(InputError, match="radvel Posterior"):
        from_radvel(post.likelihood)
    post.logprob = lambda: 2 * post.likelihood.logprob()
    with pytest.raises(InputError, match="single call of radvel"):
        from_radvel(post)
