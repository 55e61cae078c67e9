from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import ptmpi
from ptmpi.errors import InputError
from ptmpi.model import from_bilby

bilby = pytest.importorskip("bilby")
prior = bilby.core.prior
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
DICTS = [prior.PriorDict, prior.ConditionalPriorDict]


class Likelihood(bilby.Likelihood):
    def __init__(self, function=lambda values: 0.0):
        super().__init__({})
        self.function = function

    def log_likelihood(self):
        return self.function(self.parameters)


def draws(priors, count=2000):
    """Prior draws by name, from the part of the prior that is allowed."""
    model = from_bilby(Likelihood(), priors)
    found = model.evaluate(model.space.draw(np.random.default_rng(0), count), nan_is_zero=False)
    return dict(zip(model.names, found.points[found.log_likelihood == 0].T, strict=True))


def assert_follows(values, cdf):
    assert stats.kstest(values, cdf).pvalue > 1e-4


def joint(names, **keywords):
    dist = prior.MultivariateGaussianDist(list(names), **keywords)
    return {name: prior.MultivariateGaussian(dist, name) for name in names}


@pytest.mark.parametrize("kind", DICTS)
def test_each_parameter_keeps_its_own_prior(kind):
    found = draws(kind({"a": prior.Uniform(0, 1), "c": 2.0, "b": prior.Gaussian(10, 2)}))
    assert_follows(found["a"], stats.uniform.cdf)
    assert_follows(found["b"], stats.norm(10, 2).cdf)


def test_the_stock_priors_of_a_binary_equal_single_calls():
    priors = bilby.gw.prior.BBHPriorDict()
    priors["mass_2"].minimum = 30
    model = from_bilby(Likelihood(), priors)
    latent = model.space.draw(np.random.default_rng(1), 40)
    found = model.evaluate(latent, nan_is_zero=False)
    cube = np.where(model.space.periodic, latent / 12**0.5 + 0.5, stats.norm.cdf(latent))
    singles = [np.hstack(priors.rescale(model.names, u)) for u in cube]
    np.testing.assert_allclose(found.points, singles, rtol=1e-9)
    allowed = [priors.evaluate_constraints(dict(zip(model.names, x, strict=True))) for x in singles]
    np.testing.assert_array_equal(found.log_likelihood == 0, allowed)
    assert 0 < found.calls < 40


@pytest.mark.parametrize("kind", DICTS)
@pytest.mark.parametrize("order", ["".join(order) for order in permutations("abz")])
def test_joint_priors_in_any_order(kind, order):
    priors = joint("ab", mus=[10, -20], covs=[[1, 1.6], [1.6, 4]]) | {"z": prior.Uniform(0, 1)}
    found = draws(kind({key: priors[key] for key in order}), 500)
    assert_follows(found["a"], stats.norm(10, 1).cdf)
    assert_follows(found["b"] - 1.6 * found["a"], stats.norm(-36, 1.2).cdf)
    assert_follows(found["z"], stats.uniform.cdf)


def test_two_joint_priors_and_a_condition_on_them():
    one, other = joint("ab", mus=[1, 2]), joint("cd", mus=[30, 40])
    follower = prior.ConditionalGaussian(lambda _, d, k: {"mu": d + k}, mu=0, sigma=1)
    priors = {"e": follower, "d": other["d"], "a": one["a"], "k": 5.0} | other | one
    found = draws(priors, 500)
    for name, mean in zip("abcd", [1, 2, 30, 40], strict=True):
        assert_follows(found[name], stats.norm(mean).cdf)
    assert_follows(found["e"] - found["d"], stats.norm(5).cdf)


def test_a_mixture_and_the_bounds_of_a_joint_prior():
    means, covariances = [[-9, 0], [9, 5]], [np.eye(2), 4 * np.eye(2)]
    found = draws(joint("ab", nmodes=2, mus=means, covs=covariances, weights=[1, 3]))
    assert_follows(found["a"], lambda x: (stats.norm.cdf(x, -9) + 3 * stats.norm.cdf(x, 9, 2)) / 4)
    assert_follows(found["b"][found["a"] > 0], stats.norm(5, 2).cdf)
    found = draws(joint("ab", mus=[0, 0], bounds=[(0, np.inf), (-np.inf, np.inf)]))
    assert_follows(found["a"], stats.halfnorm.cdf)


def test_a_joint_prior_has_no_point_where_its_quantiles_fail():
    model = from_bilby(Likelihood(), joint("ab", mus=[0, 0]))
    found = model.evaluate(np.array([[-9.0, 0], [1, 1], [-14, -40], [0, 9]]), nan_is_zero=False)
    assert found.log_likelihood.tolist() == [-np.inf, 0, -np.inf, -np.inf]


def test_priors_and_conversions_written_for_single_values():
    class Stepped(prior.Prior):
        def rescale(self, u):
            return u if u < 0.5 else 1 + u

    class Doubled(prior.PriorDict):
        def rescale(self, keys, theta):
            return 2 * np.array(super().rescale(keys, theta))

    priors = Doubled(
        {"a": Stepped(), "b": prior.Uniform(0, 1), "most": prior.Constraint(0, 1)},
        conversion_function=lambda sample: sample | {"most": np.max([sample["a"], sample["b"]])},
    )
    found = draws(priors)
    assert len(found["a"]) == pytest.approx(500, abs=80)  # four errors
    assert_follows(found["a"], stats.uniform.cdf)


def test_priors_that_bilby_cannot_transform_are_refused():
    class Blurred(prior.Uniform):
        def rescale(self, u):
            return super().rescale(u) + np.random.default_rng().normal(size=np.shape(u))

    follower = prior.ConditionalGaussian(lambda _, a: {"mu": a}, mu=0, sigma=1)
    for priors, cause in [
        ({"a": Blurred(0, 1)}, "no random numbers"),
        (joint("ab", mus=[0, 0]) | {"b": 1.0}, "needs all"),
        (prior.PriorDict({"a": prior.Uniform(0, 1), "b": follower}), "ConditionalPriorDict"),
        ({"b": follower}, "missing key"),
        ([prior.Uniform(0, 1)], "PriorDict"),
    ]:
        with pytest.raises(InputError, match=cause):
            from_bilby(Likelihood(), priors)


def test_a_category_is_an_index(tmp_path):
    weights = [0.2, 0.1, 0.7]
    likelihood = Likelihood(lambda values: np.log(weights[values["k"]]) - values["a"] ** 2)
    priors = {"k": prior.Categorical(3), "a": prior.Uniform(-5, 5)}
    model = from_bilby(likelihood, priors)
    assert (model.discrete.tolist(), model.space.periodic.any()) == ([True, False], False)
    assert model.to_points(np.array([[-40.0, 0], [8.2, 0], [40, 0]]))[:, 0].tolist() == [0, 2, 2]
    result = bilby.run_sampler(likelihood, priors, sampler="ptmpi", outdir=str(tmp_path), seed=1)
    shares = np.bincount(result.posterior["k"].astype(int)) / len(result.posterior)
    np.testing.assert_allclose(shares, weights, atol=0.045)  # four errors


def test_a_symmetric_log_uniform_prior_has_both_signs(tmp_path):
    model = from_bilby(Likelihood(), {"a": prior.SymmetricLogUniform(1, 100)})
    assert model.parameters[0].prior == "symmetricloguniform(1, 100)"
    ptmpi.sample(model, seed=1, progress=False, max_evaluations=20_000).export(tmp_path / "a.txt")
    ends = (tmp_path / "a.ranges").read_text().split()[1:]
    np.testing.assert_allclose(np.array(ends, float), [-100, 100])


def dependent_priors():
    follower = prior.ConditionalGaussian(lambda _, a: {"mu": a}, mu=0, sigma=1)
    both = joint("ab", mus=[1, -2], covs=[[1, 1.6], [1.6, 4]])
    return {"c": follower, "d": prior.PowerLaw(2, 1, 3)} | both


@pytest.mark.parametrize("priors", [bilby.gw.prior.BBHPriorDict, dependent_priors])
def test_the_inverse_and_the_jacobian_that_jumps_need(priors):
    model = from_bilby(Likelihood(), priors())
    latent = model.space.draw(np.random.default_rng(1), 5)
    np.testing.assert_allclose(model.to_latent(model.to_points(latent)), latent, atol=1e-3)
    steps = 1e-5 * np.eye(model.dim)
    slopes = [(model.to_points(z + steps) - model.to_points(z - steps)) / 2e-5 for z in latent]
    # Against its value at one point, since the latent density may leave a constant out.
    assert np.ptp(model.log_jacobian(latent) - np.linalg.slogdet(slopes)[1]) < 0.02


@pytest.mark.slow
def test_a_lopsided_jump_keeps_the_posterior():
    def scale(x, step, beta, rng):
        factor = np.exp(rng.normal(0, 0.7))
        return x * factor, np.log(factor)

    likelihood = Likelihood(lambda values: -values["a"])
    model = from_bilby(likelihood, {"a": prior.PowerLaw(2, 0, 40)}, guess={"a": 3})
    result = ptmpi.sample(model, seed=1, moves=[scale], progress=False, max_evaluations=60_000)
    assert result.samples.mean() == pytest.approx(3, abs=4 * np.sqrt(3 / 1000))


def test_a_jump_cannot_land_in_a_gap():
    model = from_bilby(Likelihood(), {"a": prior.SymmetricLogUniform(1, 100)})
    latent = model.to_latent(np.array([[0.5], [10.0]]))[:, 0]
    np.testing.assert_allclose(latent, [np.nan, stats.norm.ppf(0.75)])


def test_priors_with_no_inverse_refuse_jumps():
    mixture = joint("ab", nmodes=2, mus=[[-9, 0], [9, 5]], covs=[np.eye(2)] * 2, weights=[1, 3])
    coarse = prior.Interped([0, 1, 2], [0, 1, 0])  # drawn from as steps, but its density is a peak
    for priors in (mixture, {"k": prior.Categorical(3)}, {"a": coarse}):
        with pytest.raises(InputError, match="jumps cannot"):
            from_bilby(Likelihood(), priors, jumps=[lambda x, step, beta: (x, 0)])
