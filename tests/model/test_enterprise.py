import numpy as np
import pytest
from jobs import slow
from scipy import stats
from scipy.special import logsumexp

import ptmpi
from ptmpi.errors import InputError, ModelError
from ptmpi.model import from_enterprise

enterprise = pytest.importorskip("enterprise")
hypermodel = pytest.importorskip("enterprise_extensions.hypermodel")
from enterprise.pulsar import FeatherPulsar  # noqa: E402
from enterprise.signals import gp_signals, parameter, signal_base, utils, white_signals  # noqa: E402
from enterprise_extensions.sampler import JumpProposal, get_parameter_groups  # noqa: E402

YEAR = 365.25 * 86400


def pulsar(name, seed):
    rng, mock = np.random.default_rng(seed), FeatherPulsar()
    mock.name, mock.toas = name, np.sort(rng.uniform(0, 10 * YEAR, 40))
    mock.toaerrs, mock.freqs = np.full(40, 1e-6), np.full(40, 1400.0)
    mock.residuals = rng.normal(0, 1e-6, 40) + 6e-7 * np.sin(2 * np.pi * mock.toas / (10 * YEAR))
    mock.pos = np.eye(3)[seed]
    return mock


def array(amplitude=None, efac=1.0, spectrum=None, pulsars=1):
    signal = white_signals.MeasurementNoise(
        efac=efac if callable(efac) else parameter.Constant(efac)
    )
    if amplitude or spectrum:
        spectrum = spectrum or utils.powerlaw(log10_A=amplitude, gamma=parameter.Constant(13 / 3))
        signal += gp_signals.FourierBasisGP(spectrum, components=3)
    else:
        signal = signal_base.SignalCollection([signal])
    return signal_base.PTA([signal(pulsar(f"J{n}", n)) for n in range(pulsars)])


def free_spectrum(prior):
    @parameter.function
    def spectrum(f, log10_rho=None):
        return np.repeat(10 ** (2 * log10_rho), 2)

    return array(spectrum=spectrum(log10_rho=prior))


def prior_draws(model):
    return model.to_points(model.space.draw(np.random.default_rng(0), 1000)).T


def assert_follows(values, cdf):
    assert stats.kstest(values, cdf).pvalue > 1e-4


def grid_log_evidence(pta):
    """For one parameter, within (-18, -12)."""
    grid = np.linspace(-18, -12, 301)[:-1] + 0.01
    terms = [pta.get_lnlikelihood([x]) + pta.get_lnprior([x]) for x in grid]
    return logsumexp(terms) + np.log(0.02)


@pytest.mark.parametrize(
    ("prior", "cdf"),
    [
        (parameter.Uniform(-18, -12), stats.uniform(-18, 6).cdf),
        (parameter.LinearExp(-14, -13), lambda x: (10 ** (x + 14) - 1) / 9),
        (parameter.Normal(-14, 0.5), stats.norm(-14, 0.5).cdf),
        (parameter.TruncNormal(-14, 1, -15, -12), stats.truncnorm(-1, 2, -14).cdf),
    ],
)
def test_each_prior_is_drawn_from(prior, cdf):
    pta = array(prior, pulsars=2)
    model = from_enterprise(pta)
    assert (list(model.names), model.log_evidence_offset) == (pta.param_names, 0)
    points = prior_draws(model)
    assert_follows(points[1], cdf)
    np.testing.assert_allclose(
        model.log_prior(points.T[:3]), list(map(pta.get_lnprior, points.T[:3]))
    )
    np.testing.assert_allclose(model.to_points(model.to_latent(points.T)), points.T)


def test_a_vector_with_a_range_for_each_element():
    model = from_enterprise(free_spectrum(parameter.Uniform(np.array([-9, -8, -7]), -5, size=3)))
    assert [(each.low, each.high) for each in model.parameters] == [(-9, -5), (-8, -5), (-7, -5)]


def test_priors_that_depend_on_each_other_keep_the_evidence():
    covariance = 0.09 * (np.eye(3) + 1) / 2
    model = from_enterprise(free_spectrum(parameter.Normal(-7, covariance, size=3)))
    first, second, _ = prior_draws(model)
    assert_follows(first - second, stats.norm(0, 0.3).cdf)
    assert model.log_evidence_offset == 0

    pta = array(parameter.Normal(parameter.Uniform(-16, -13)("mean"), 0.1))
    model = from_enterprise(pta)
    amplitude, mean = prior_draws(model)
    assert_follows(amplitude - mean, stats.norm(0, 0.1).cdf)
    assert_follows(mean, stats.uniform(-16, 3).cdf)
    assert model.log_evidence_offset == 0
    assert from_enterprise(pta, guess=[-14, -14]).log_evidence_offset is None


def test_a_users_prior():
    ramp = stats.triang(1, -16, 3)
    density = parameter.Function(lambda value: ramp.pdf(value))
    quantile = parameter.Function(lambda value: ramp.ppf(value))
    pta = array(parameter.UserParameter(density, ppf=quantile))
    assert_follows(prior_draws(from_enterprise(pta))[0], ramp.cdf)
    assert from_enterprise(pta, guess=[-14]).parameters[0].prior == "uniform(-16, -13)"
    model = from_enterprise(array(parameter.UserParameter(density)), guess=[-14])
    assert model.log_prior(np.array([[-14.0]])) == pytest.approx(ramp.logpdf(-14))


def test_groups_by_signal_or_by_index():
    pta = array(parameter.Uniform(-18, -12), parameter.Uniform(0.5, 2), pulsars=2)
    assert sorted(group.tolist() for group in from_enterprise(pta).groups) == [[0], [1], [2], [3]]
    groups = get_parameter_groups(pta)
    assert [group.tolist() for group in from_enterprise(pta, groups=groups).groups] == groups


def test_the_likelihood_repeats_in_any_version():
    pta = array(parameter.Uniform(-15, -12))
    first, _, again = map(from_enterprise(pta).log_likelihood, np.array([[-13.0], [-14], [-13]]))
    assert first == again


@pytest.mark.skipif(enterprise.__version__ != "3.5.0", reason="only that version has the fault")
def test_the_stale_cache_is_named():
    pta = array(parameter.Uniform(-15, -12))
    with pytest.raises(ModelError, match=r"3\.5\.0 has a stale cache.*from_enterprise"):
        ptmpi.from_log_prior(pta.get_lnlikelihood, pta.get_lnprior, [-13.0])


def test_the_evidence_with_a_jump():
    pta = array(parameter.LinearExp(-18, -12))
    jump = JumpProposal(pta).draw_from_red_prior
    try:
        jump(np.array([-13.0]), 0, 1.0)
    except TypeError:
        pytest.skip("enterprise_extensions calls float on an array, which this NumPy refuses")
    model = from_enterprise(pta, jumps=[(jump, 10)])
    result = ptmpi.sample(model, seed=1, progress=False)
    assert result.converged
    assert abs(result.log_evidence - grid_log_evidence(pta)) < 4 * result.log_evidence_error < 0.2


@pytest.mark.parametrize("with_jump", [slow(False), True])
def test_a_hypermodel_gives_the_odds_and_counts_a_shared_prior_once(with_jump):
    arrays = {n: array(parameter.LinearExp(-18, -12), efac) for n, efac in enumerate([1.0, 1.2])}
    both = hypermodel.HyperModel(arrays, log_weights=[0, 0.5])
    exact = np.add([grid_log_evidence(each) for each in arrays.values()], both.log_weights)
    model = from_enterprise(both, jumps=[both.draw_from_nmodel_prior] * with_jump)
    assert model.discrete.tolist() == [False, not with_jump]
    result = ptmpi.sample(model, seed=1, progress=False)
    share = np.exp(exact[1] - logsumexp(exact))
    assert np.rint(result.samples[:, 1]).mean() == pytest.approx(share, abs=0.045)  # four errors
    assert result.log_evidence == pytest.approx(logsumexp(exact) - np.log(2), abs=0.1)


def test_what_is_refused():
    arrays = {n: array(parameter.Uniform(-18, -12 - n)) for n in range(2)}
    with pytest.raises(InputError, match="one name has two priors"):
        from_enterprise(hypermodel.HyperModel(arrays))
    with pytest.raises(InputError, match="enterprise PTA"):
        from_enterprise(arrays)
    arrays[0].get_lnprior = lambda x: -x[0]
    with pytest.raises(InputError, match="single call of enterprise"):
        from_enterprise(arrays[0])
