"""NumPyro programs whose evidences are known exactly."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import ptmpi
from ptmpi.errors import InputError, ModelError
from ptmpi.model.checking import check_model

numpyro = pytest.importorskip("numpyro")
dist, jnp = numpyro.distributions, pytest.importorskip("jax.numpy")
scan = pytest.importorskip("numpyro.contrib.control_flow").scan

Y = np.array([2.1, -0.4, 1.3, 3.2, 0.6])
COUNTS = np.array([7, 1, 12])
ONES = np.ones((5, 5))


def hierarchy(y, *, noise):
    mean = numpyro.sample("mean", dist.Normal(0, 3))
    spread = numpyro.sample("spread", dist.HalfCauchy(2))
    with numpyro.plate("groups", len(y)):
        effects = numpyro.sample("effects", dist.Normal(mean, spread))
        numpyro.sample("y", dist.Normal(effects, noise), obs=y)
    numpyro.deterministic("gap", effects[0] - effects[1])
    numpyro.deterministic("curve", mean * np.arange(1000))


def hierarchy_evidence():
    def integrand(spread):
        covariance = 9 * ONES + (spread**2 + 0.25) * np.eye(5)
        return stats.halfcauchy.pdf(spread, scale=2) * stats.multivariate_normal.pdf(
            Y, cov=covariance
        )

    return np.log(integrate.quad(integrand, 0, 200, epsabs=0)[0])


def conjugates():
    shares = numpyro.sample("shares", dist.Dirichlet(np.array([0.5, 1, 2])))
    numpyro.sample("counts", dist.Multinomial(20, shares), obs=COUNTS)
    rate = numpyro.sample("rate", dist.Gamma(30, 0.01))
    numpyro.sample("events", dist.Poisson(rate), obs=2500)


def conjugates_evidence():
    counts = stats.dirichlet_multinomial.logpmf(COUNTS, [0.5, 1, 2], 20)
    return counts + stats.nbinom.logpmf(2500, 30, 0.01 / 1.01)


def moving_bound_and_a_choice():
    top = numpyro.sample("top", dist.Uniform(1, 3))
    below = numpyro.sample("below", dist.Uniform(0, top))
    numpyro.factor("tilt", jnp.log(below))
    choice = numpyro.sample("choice", dist.Categorical(np.array([0.2, 0.5, 0.3])))
    numpyro.factor("odds", jnp.log(jnp.array([10.0, 1.0, 5.0])[choice]))


def walk():
    def step(level, y):
        level = numpyro.sample("level", dist.Normal(level, 1))
        numpyro.sample("y", dist.Normal(level, 0.5), obs=y)
        return level, None

    scan(step, 0.0, Y)


def walk_evidence():
    steps = np.arange(1, 6)
    return stats.multivariate_normal.logpdf(Y, cov=np.minimum.outer(steps, steps) + np.eye(5) / 4)


def run(model, exact):
    result = ptmpi.sample(model, seed=1, progress=False)
    assert result.converged
    assert result.log_evidence == pytest.approx(exact, abs=0.08)  # four errors of 0.65 / sqrt(ess)
    return result


def test_the_evidence_of_a_hierarchy():
    run(ptmpi.from_numpyro(hierarchy, jnp.asarray(Y), noise=0.5), hierarchy_evidence())


def test_a_hierarchy():
    model = ptmpi.from_numpyro(hierarchy, jnp.asarray(Y), noise=0.5)
    result = ptmpi.sample(model, seed=1, max_evaluations=15_000, progress=False)
    assert len(result.samples)
    mean, spread, *effects = result.samples.T
    assert result.names[:3] == ["mean", "spread", "effects[0]"]
    assert (list(result.derived), model.data_summary[-5:]) == (["gap"], "curve")
    np.testing.assert_allclose(result.derived["gap"], effects[0] - effects[1])
    log_likelihood = stats.norm.logpdf(Y[:, None], effects, 0.5).sum(axis=0)
    np.testing.assert_allclose(result.log_likelihood, log_likelihood, atol=1e-4)
    log_prior = stats.norm.logpdf(mean, 0, 3) + stats.halfcauchy.logpdf(spread, scale=2)
    log_prior += stats.norm.logpdf(effects, mean, spread).sum(axis=0)
    np.testing.assert_allclose(model.log_prior(result.samples), log_prior)


def test_a_simplex_and_a_prior_far_from_one():
    result = run(ptmpi.from_numpyro(conjugates), conjugates_evidence())
    share = stats.beta(7.5, 16)
    assert result.derived["shares[0]"].mean() == pytest.approx(share.mean(), abs=share.std() / 8)


def test_a_bound_that_moves_and_a_discrete_site():
    model = ptmpi.from_numpyro(moving_bound_and_a_choice)
    assert [(each.low, each.high) for each in model.parameters] == [(1, 3), (0, np.inf), (0, 2)]
    result = run(model, np.log(1 * 4))
    assert np.mean(result.samples[:, 2] == 0) == pytest.approx(0.5, abs=0.064)  # four errors


def test_sites_within_a_scan():
    run(ptmpi.from_numpyro(walk), walk_evidence())


def test_an_improper_prior_gives_draws_and_no_evidence():
    def program():
        rate = numpyro.sample("rate", dist.ImproperUniform(dist.constraints.positive, (), ()))
        numpyro.sample("events", dist.Poisson(rate), obs=400)

    result = ptmpi.sample(ptmpi.from_numpyro(program), seed=1, progress=False)
    assert result.log_evidence is None
    assert result.samples.mean() == pytest.approx(401, abs=20 / 8)


def test_matrices_and_orders_have_normalised_priors_and_right_gradients():
    def program():
        root = numpyro.sample("root", dist.LKJCholesky(2, 2.0))
        pair = numpyro.sample("pair", dist.MultivariateNormal(np.ones(2), scale_tril=root))
        cuts = dist.TransformedDistribution(
            dist.Normal().expand([2]), dist.transforms.OrderedTransform()
        )
        numpyro.sample("cuts", cuts)
        numpyro.sample("size", dist.LogNormal(pair[0], 0.1))
        numpyro.sample("cut", dist.TruncatedNormal(pair[1] / 4, 1, low=0))

    model = ptmpi.from_numpyro(program)
    check_model(model, nan_is_zero=False)
    latent = model.space.draw(np.random.default_rng(0), 20_000)
    log_weights = model.evaluate(latent, nan_is_zero=False).log_likelihood
    assert special.logsumexp(log_weights) - np.log(20_000) == pytest.approx(0, abs=0.02)


def test_any_batch_is_compiled_once_and_gives_the_same_bits():
    traced = []

    def program():
        traced.append(None)
        hierarchy(Y, noise=0.5)

    model = ptmpi.from_numpyro(program)
    latent = model.space.draw(np.random.default_rng(0), 600)
    whole, count = model.evaluate(latent, nan_is_zero=False), len(traced)
    for rows in (slice(0), slice(7, 8), slice(3, 300)):
        part = model.evaluate(latent[rows], nan_is_zero=False)
        for ours, theirs in zip(part.arrays, whole.arrays, strict=True):
            np.testing.assert_array_equal(ours, theirs[rows])
    assert len(traced) == count
    assert jnp.zeros(1).dtype == np.float32  # the user's setting is untouched


def subsampled():
    with numpyro.plate("rows", 10, subsample_size=2):
        numpyro.sample("x", dist.Normal())


@pytest.mark.parametrize(
    ("program", "error", "words"),
    [
        (3, InputError, "not int"),
        (lambda: None, InputError, "no latent site"),
        (hierarchy, ModelError, "missing 1 required"),
        (lambda: numpyro.sample("n", dist.Poisson(3.0)), InputError, "'n' must have a finite"),
        (subsampled, InputError, "'rows' draws a subsample"),
    ],
)
def test_what_cannot_be_sampled_is_named(program, error, words):
    with pytest.raises(error, match=words):
        ptmpi.from_numpyro(program)
