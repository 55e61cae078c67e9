import numpy as np
import pytest
from scipy import stats

import ptmpi
from ptmpi.errors import InputError, ModelError
from ptmpi.model import Flat, Model, from_log_prior, from_log_probability, from_unit_cube
from ptmpi.model.checking import check_model

MEAN, WIDTH = np.array([1.0, -2.0]), np.array([0.5, 0.2])
LOG_AREA = np.log(100)


def log_density(x):
    return np.sum(-(((x - MEAN) / WIDTH) ** 2) / 2 - np.log(2 * np.pi * WIDTH**2) / 2, axis=-1)


def assert_recovers(model, log_evidence):
    result = ptmpi.sample(model, seed=1, progress=False)
    assert result.converged
    # Four and a half standard errors, at the default effective size.
    np.testing.assert_allclose((result.samples.mean(axis=0) - MEAN) / WIDTH, 0, atol=0.1)
    np.testing.assert_allclose(result.samples.std(axis=0) / WIDTH, 1, atol=0.07)
    if log_evidence is None:
        assert result.log_evidence is None
    else:
        assert abs(result.log_evidence - log_evidence) < 4 * result.log_evidence_error < 0.3


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_function_with_blobs_means_the_same_as_in_emcee(vectorized):
    emcee = pytest.importorskip("emcee")

    def log_prob(x, shift, *, power):
        if x.ndim == 2:
            return [log_prob(row, shift, power=power) for row in x]
        return power * log_density(x + shift), x[0]

    extras = {"args": [0.5], "kwargs": {"power": 2}}
    model = from_log_probability(log_prob, [(-5, 5)] * 2, vectorized=vectorized, **extras)
    found = model.evaluate(model.space.draw(np.random.default_rng(0), 5), nan_is_zero=False)
    sampler = emcee.EnsembleSampler(8, 2, log_prob, vectorize=vectorized, **extras)
    np.testing.assert_array_equal(found.log_likelihood, sampler.compute_log_prob(found.points)[0])


def test_sampling_a_log_probability():
    assert_recovers(from_log_probability(log_density, {"a": (-5, 5), "b": (-5, 5)}), -LOG_AREA)


def in_place(u):
    u *= 10
    u -= 5


@pytest.mark.parametrize("vectorized", [False, True])
def test_sampling_a_transform_that_edits_its_input(vectorized):
    assert_recovers(from_unit_cube(log_density, in_place, 2, vectorized=vectorized), -LOG_AREA)


def test_a_transform_means_the_same_as_in_dynesty():
    dynesty = pytest.importorskip("dynesty")

    def transform(u):
        u[0] = 4 * u[0]
        u[1] = -u[0] * u[1]
        return u

    peer = dynesty.NestedSampler(
        log_density, transform, 2, nlive=20, rstate=np.random.default_rng(0)
    )
    model = from_unit_cube(log_density, transform, ["a", "b"])
    found = model.evaluate(stats.norm.ppf(peer.live_u), nan_is_zero=False)
    np.testing.assert_allclose(found.points, peer.live_v)
    np.testing.assert_allclose(found.log_likelihood, peer.live_logl)


def test_a_periodic_coordinate_of_a_transform():
    model = from_unit_cube(log_density, in_place, 2, periodic=[1])
    assert [(p.periodic, p.high) for p in model.parameters] == [(False, np.inf), (True, 5)]


@pytest.mark.parametrize(
    ("transform", "words"),
    [(lambda u: u[:1], "shape"), (lambda u: u * np.nan, "NaN at u="), (lambda u: u[5], "Index")],
)
def test_a_bad_transform(transform, words):
    with pytest.raises(ModelError, match=words):
        check_model(from_unit_cube(log_density, transform, 2), nan_is_zero=False)


def test_a_transform_must_give_the_same_alone_as_in_a_batch():
    with pytest.raises(InputError, match=r"prior of 'x0'.*single call of the transform"):
        from_unit_cube(log_density, lambda u: np.sort(u, axis=0), 2, vectorized=True)


def test_a_transform_takes_no_guess():
    with pytest.raises(InputError, match="no inverse"):
        from_unit_cube(log_density, in_place, 2, guess=[0, 0])


def half(x):
    return log_density(x) / 2


def test_sampling_a_log_prior_with_a_lopsided_jump():
    def jump(x, step, beta):
        shift = 0.2 + 0.3 * np.random.standard_normal()  # noqa: NPY002
        return x + np.array([shift, 0]), ((shift - 0.2) ** 2 - (shift + 0.2) ** 2) / 0.18

    model = from_log_prior(half, half, [0.0, -1.5], groups=[[0], [0, 1]], jumps=[(jump, 5)])
    assert_recovers(model, None)


def test_a_log_prior_within_bounds_gives_an_evidence():
    model = from_log_prior(half, half, bounds=[(-5, 5)] * 2, vectorized=True)
    assert_recovers(model, -np.log(8 * np.pi * WIDTH.prod()) / 2)


@pytest.mark.parametrize("guess", [None, [3000.0, 1e-4]])
def test_flat_priors_from_a_poor_guess(guess):
    assert_recovers(Model(log_density, {"a": Flat(), "b": Flat(high=5)}, True, guess=guess), None)


def test_a_log_prior_needs_a_start_inside_it():
    with pytest.raises(InputError, match="guess"):
        from_log_prior(half, half)
    with pytest.raises(InputError, match="not finite at x0=1"):
        from_log_prior(half, lambda x: -np.inf, [1.0, 2.0])


def test_a_flat_prior_does_not_split_a_wide_posterior():
    priors = {"a": Flat(), "b": Flat()}
    model = Model(lambda x: -np.sum((x / [1e3, 1e6]) ** 2, axis=1) / 2, priors, True)
    result = ptmpi.sample(model, seed=1, progress=False)
    assert len(result.modes) == 1
    np.testing.assert_allclose(result.samples.std(axis=0), [1e3, 1e6], rtol=0.07)
