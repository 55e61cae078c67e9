import os
import sys
from pathlib import Path

import jobs
import numpy as np
import pytest
from scipy import stats

import ptmpi
from ptmpi.cli.main import main
from ptmpi.errors import InputError, ModelError
from ptmpi.model import as_model, from_bilby, from_bumps, from_refnx
from ptmpi.model.loading import load_model

# In a new environment, refl1d's numba kernels take longer to compile than these tests to run.
os.environ.setdefault("REFL1D_BACKEND", "python")

X = np.linspace(-1, 1, 21)
Y = 2 * X + 1 + np.random.default_rng(0).normal(0, 0.3, 21)
ERROR = np.full(21, 0.3)
SLOPE, SLOPE_ERROR = X @ Y / (X @ X), 0.3 / np.sqrt(X @ X)
REFL1D_SCRIPT = """
import sys
from refl1d.names import *

Q, R, dR = numpy.loadtxt("curve.txt").T
probe = QProbe(Q, 0.02 * Q, R=R, dR=dR)
sample = SLD("Si", 2.07)(0, 3) | SLD("film", 4)(100, 3) | air
sample[1].thickness.range(50, float(sys.argv[1]))
model = Experiment(sample=sample, probe=probe)
problem = FitProblem(model)
sample[1].material.rho.range(1, 6)
"""


def line(x, slope, level):
    return slope * x + level


def posterior_at_draws(model):
    latent = model.space.draw(np.random.default_rng(0), 40)
    found = model.evaluate(latent, nan_is_zero=False)
    own = found.log_likelihood.copy()
    allowed = found.points[own > -np.inf]
    own[own > -np.inf] += model.log_prior(allowed) - model.log_correction(allowed)
    return found.points, own


def assert_slope(draws):
    assert draws.mean() == pytest.approx(SLOPE, abs=0.1 * SLOPE_ERROR)
    assert draws.std() == pytest.approx(SLOPE_ERROR, rel=0.07)


@pytest.mark.parametrize("kind", ["normal", "cut normal", "open", "constraint", "tied"])
def test_the_bumps_posterior_counts_each_prior_once(kind):
    bumps = pytest.importorskip("bumps.names")
    curve, constraints = bumps.Curve(line, X, Y, ERROR, slope=2, level=1), []
    curve.slope.range(0, 4)
    match kind:
        case "normal":
            curve.level.dev(0.5)
        case "cut normal":
            curve.level.dev(0.5, limits=(0.8, 3))
        case "open":
            curve.level.range(0, np.inf)
        case "constraint":
            curve.level.range(0, 4)
            constraints = [curve.level < curve.slope]
        case "tied":
            curve.level.equals(curve.slope - 1)
            curve.level.limits = (0, np.inf)
    problem = bumps.FitProblem(curve, constraints=constraints)
    points, own = posterior_at_draws(as_model(problem))
    theirs = np.array([-problem.nllf(point) for point in points])
    if hasattr(curve.level, "has_prior") and "normal" in kind and not curve.level.has_prior():
        theirs -= 2 * (points[:, problem.labels().index("level")] - 1) ** 2  # bumps 1.0.3 omits it
    allowed = theirs > -1e11
    np.testing.assert_array_equal(own > -np.inf, allowed)
    assert np.ptp(own[allowed] - theirs[allowed]) < 1e-6
    assert allowed.all() == (kind not in ("constraint", "tied"))


def test_sampling_a_bumps_problem_with_repeated_names():
    bumps = pytest.importorskip("bumps.names")
    curves = [bumps.Curve(line, X, sign * Y, ERROR, slope=0, level=sign) for sign in (1, -1)]
    for curve in curves:
        curve.slope.range(-5, 5)
    result = ptmpi.sample(bumps.FitProblem(curves), seed=1, progress=False)
    assert result.names == ["slope_0", "slope_1"]
    assert_slope(-result.samples[:, 1])
    assert len(result.record.curves) == 2


def fragile_line(x, slope, level):
    if slope > SLOPE:
        raise ZeroDivisionError("too steep")
    return line(x, slope, level)


def test_an_exception_in_a_bumps_model_counts_as_a_nan():
    bumps = pytest.importorskip("bumps.names")
    curve = bumps.Curve(fragile_line, X, Y, ERROR, slope=1, level=1)
    curve.slope.range(0, 4)
    model = from_bumps(bumps.FitProblem(curve))
    assert curve.slope.value == 1
    with pytest.raises(ModelError, match=r"too steep\) at slope=.*nan_is_zero"):
        ptmpi.sample(model, seed=1, progress=False)
    draws = ptmpi.sample(model, seed=1, progress=False, nan_is_zero=True).samples
    half_normal = SLOPE - np.sqrt(2 / np.pi) * SLOPE_ERROR
    assert draws.mean() == pytest.approx(half_normal, abs=0.06 * SLOPE_ERROR)  # 4.5 errors


def test_options_add_to_the_constraints_of_a_bumps_problem():
    bumps = pytest.importorskip("bumps.names")
    curve = bumps.Curve(line, X, Y, ERROR, slope=2, level=1)
    for parameter in (curve.slope, curve.level):
        parameter.range(0, 4)
    problem = bumps.FitProblem(curve, constraints=[curve.level < curve.slope])
    points, plain = posterior_at_draws(from_bumps(problem))
    _, tilted = posterior_at_draws(from_bumps(problem, log_prior=lambda x: x[0]))
    assert np.isinf(plain).any()
    np.testing.assert_allclose(tilted, plain + points[:, 0])


def test_a_bumps_problem_with_its_own_cost_is_refused():
    bumps = pytest.importorskip("bumps.names")

    class Penalised(bumps.FitProblem):
        def nllf(self, pvec=None):
            return super().nllf(pvec) + self.getp()[0]

    curve = bumps.Curve(line, X, Y, ERROR, slope=2, level=1)
    curve.slope.range(0, 4)
    with pytest.raises(InputError, match="single call of bumps disagree at slope="):
        from_bumps(Penalised(curve))


def test_a_normal_prior_on_a_thickness_stays_positive():
    refl1d = pytest.importorskip("refl1d.names")
    sample = refl1d.SLD("Si", 2.07)(0, 3) | refl1d.SLD("film", 4)(2, 3) | refl1d.air
    sample[1].thickness.dev(30)
    probe = refl1d.QProbe(X / 20 + 0.1, X * 0 + 0.001, R=ERROR / 1e4, dR=ERROR / 1e4)
    model = from_bumps(refl1d.FitProblem(refl1d.Experiment(sample=sample, probe=probe)))
    median = stats.truncnorm(-2 / 30, np.inf, 2, 30).median()
    assert model.to_points(np.zeros((1, 1)))[0, 0] == pytest.approx(median)


def test_a_refl1d_script_loads_unchanged(tmp_path, monkeypatch):
    pytest.importorskip("refl1d.names")
    monkeypatch.setattr(sys, "path", list(sys.path))
    q = np.linspace(0.02, 0.2, 30)
    np.savetxt(tmp_path / "curve.txt", np.c_[q, 1e-9 / q**4, 1e-10 / q**4])
    (tmp_path / "film.py").write_text(REFL1D_SCRIPT)
    before = Path.cwd()
    model = load_model(str(tmp_path / "film.py"), ["150"])
    assert Path.cwd() == before
    assert {p.name: p.high for p in model.parameters} == {"film thickness": 150, "film rho": 6}
    found = model.evaluate(model.guess, nan_is_zero=False)
    curve, _ = model.curves(found.points, found.points[0])
    chi_squared = np.sum(((curve.y - curve.fitted) / curve.error) ** 2)
    assert found.log_likelihood[0] == pytest.approx(-chi_squared / 2)


SIMULATING_SCRIPT = """
import numpy
from bumps.curve import Curve
from bumps.fitproblem import FitProblem

x = numpy.linspace(1, 2, 30)
curve = Curve(lambda x, slope: slope * x, x, 2 * x, 0.1 * x, slope=2)
curve.slope.range(0, 4)
curve.simulate_data(noise=5)
problem = FitProblem(curve)
"""


@pytest.mark.parametrize("flags", [["--seed=5"], pytest.param([], marks=pytest.mark.slow)])
def test_a_script_that_simulates_its_data_resumes_on_other_ranks(flags, tmp_path, capsys):
    pytest.importorskip("bumps.names")
    (tmp_path / "line.py").write_text(SIMULATING_SCRIPT)
    run = ["run", f"{tmp_path}/line.py", f"--output={tmp_path}/run", "--ess=none", *flags]
    jobs.ptmpi(*run, "--max-evaluations=500", status=3, ranks=2)
    assert main([*run, "--max-evaluations=1000"]) == 3
    assert "resuming" in capsys.readouterr().err


def refnx_line(function=lambda x, p: line(x, *np.array(p))):
    analysis = pytest.importorskip("refnx.analysis")
    slope = analysis.Parameter(1, "slope", bounds=(0, 4), vary=True, units="m")
    level = analysis.Parameter(1, "level", bounds=stats.norm(1, 2), vary=True)
    return analysis.Objective(analysis.Model(slope | level, function), (X, Y, ERROR))


def test_the_refnx_posterior_includes_its_extra_term():
    objective = refnx_line()
    objective.logp_extra = lambda model, data: -np.inf if model.parameters[0].value > 3 else -1.5
    points, own = posterior_at_draws(as_model(objective))
    np.testing.assert_allclose(own, [objective.logpost(point) for point in points])
    assert 0 < np.isinf(own).sum() < len(own)


@pytest.mark.parametrize(
    "prior", [stats.norm(1, 0.1), stats.laplace(1, 0.1), stats.beta(2, 5, 0, 3)]
)
@pytest.mark.parametrize("alpha", [0.1, 5, "free"])
def test_refnx_alpha_is_a_power_of_the_prior(prior, alpha):
    analysis = pytest.importorskip("refnx.analysis")
    objective = refnx_line()
    objective.model.parameters["level"].bounds = prior
    free = alpha == "free"
    objective.alpha = analysis.Parameter(1 if free else alpha, "alpha", (0.05, 6), vary=free)
    points, own = posterior_at_draws(from_refnx(objective))
    assert np.ptp(own - [objective.logpost(point) for point in points]) < 1e-6


def test_the_evidence_with_refnx_alpha_is_for_the_wider_normal():
    objective = refnx_line()
    objective.alpha = pytest.importorskip("refnx.analysis").Parameter(0.04)
    model = from_refnx(objective)
    assert (model.parameters[1].prior, model.log_evidence_offset) == ("normal(1, 10)", 0)


def test_a_prior_that_refnx_objectives_share_counts_once():
    analysis, first = pytest.importorskip("refnx.analysis"), refnx_line()
    second = analysis.Objective(first.model, (X, Y + 0.1, ERROR))
    joint = analysis.GlobalObjective([first, second], lambdas=[1, 2], alpha=4)
    model = from_refnx(joint)
    points, own = posterior_at_draws(model)
    exact = [joint.logl(x) + stats.norm(1, 1).logpdf(x[1]) - np.log(4) for x in points]
    np.testing.assert_allclose(own, exact)
    assert "counts once" in model.evidence_note


@pytest.mark.parametrize(
    ("method", "function"),
    [("logp", lambda x=None: 0.0), ("prior_transform", lambda u: np.array([4, 1]) * u)],
)
def test_a_refnx_objective_with_its_own_prior_is_refused(method, function):
    objective = refnx_line()
    setattr(objective, method, function)
    with pytest.raises(InputError, match="single call of refnx"):
        from_refnx(objective)


def test_sampling_a_refnx_objective():
    result = ptmpi.sample(refnx_line(), seed=1, progress=False)
    assert_slope(result.samples[:, 0])
    assert result.columns[0].unit == "m"


def test_the_users_functions_may_take_names_beside_an_adapters():
    options = {"by_name": True, "derived": {"sum": lambda p: p["slope"] + p["level"]}}
    plain, named = from_refnx(refnx_line()), from_refnx(refnx_line(), **options)
    np.testing.assert_array_equal(posterior_at_draws(named)[1], posterior_at_draws(plain)[1])
    point = np.array([[2.0, 1.0]])
    assert named.derive(point) == 3
    np.testing.assert_allclose(named.curves(point, point[0])[0].fitted, 2 * X + 1)


def test_a_nan_in_refnx_is_a_nan():
    model = as_model(refnx_line(lambda x, p: x * np.nan))
    assert model.evaluate(model.guess, nan_is_zero=True).nans == 1
    with pytest.raises(ModelError, match="NaN at slope"):
        model.evaluate(model.guess, nan_is_zero=False)


def test_a_joint_refnx_fit_shares_parameters():
    analysis, reflect = (pytest.importorskip(f"refnx.{name}") for name in ("analysis", "reflect"))
    film, q = reflect.SLD(3.47, "film")(100, 3), np.linspace(0.02, 0.2, 30)
    film.thick.setp(bounds=(50, 150), vary=True)
    stacks = [reflect.SLD(2.07) | film | reflect.SLD(water)(0, 3) for water in (6.36, -0.56)]
    data = (q, 1e-9 / q**4, 1e-10 / q**4)
    joint = analysis.GlobalObjective(
        [analysis.Objective(reflect.ReflectModel(s), data) for s in stacks]
    )
    model = as_model(joint)
    found = model.evaluate(np.array([[0.3]]), nan_is_zero=False)
    assert found.log_likelihood[0] == pytest.approx(joint.logl(found.points[0]))
    curves = model.curves(found.points, found.points[0])
    assert [curve.log_y for curve in curves] == [True, True, False, False]
    for curve, stack in zip(curves[2:], stacks, strict=True):
        np.testing.assert_allclose(
            curve.predictions[0], stack.sld_profile(curve.grid)[1], atol=0.01
        )


def test_each_refl1d_model_is_drawn_with_its_own_free_variables():
    refl1d = pytest.importorskip("refl1d.names")
    q, film = np.linspace(0.02, 0.2, 30), refl1d.SLD("film", 4)
    sample = refl1d.SLD("Si", 2.07)(0, 3) | film(100, 3) | refl1d.air
    probes = [refl1d.QProbe(q, 0.02 * q, R=1e-8 / q**4, dR=1e-9 / q**4) for _ in "ab"]
    free = refl1d.FreeVariables(names=["a", "b"], rho=film.rho)
    free.rho.range(1, 6)
    experiments = [refl1d.Experiment(sample=sample, probe=probe) for probe in probes]
    model = as_model(refl1d.FitProblem(experiments, freevars=free))
    point = np.array([3.0, 5.0])
    profiles = model.curves(point[None], point)[2:]
    np.testing.assert_allclose([np.interp(50, c.grid, c.predictions[0]) for c in profiles], point)


def polarised_refnx(q, data):
    analysis, reflect, dataset = map(
        pytest.importorskip, ("refnx.analysis", "refnx.reflect", "refnx.dataset")
    )
    film = reflect.MagneticSlab(100, 4, 3, rhoM=1.5)
    film.thick.setp(bounds=(50, 150), vary=True)
    model = reflect.PolarisedReflectModel(reflect.SLD(0)(0, 0) | film | reflect.SLD(2.07)(0, 3))
    up, down = (dataset.ReflectDataset((q, r, r / 10)) for r in data)
    up.name, down.name = "up", "down"
    return analysis.Objective(model, dataset.PolarisedReflectDatasets(down_down=down, up_up=up))


def polarised_refl1d(q, data):
    refl1d = pytest.importorskip("refl1d.names")
    film = refl1d.SLD("film", 4)(100, 3, magnetism=refl1d.Magnetism(1.5))
    film.thickness.range(50, 150)
    up, down = (refl1d.QProbe(q, 0.02 * q, R=r, dR=r / 10) for r in data)
    probe = refl1d.PolarizedQProbe([down, None, None, up])
    sample = refl1d.SLD("Si", 2.07)(0, 3) | film | refl1d.air
    return refl1d.FitProblem(refl1d.Experiment(sample=sample, probe=probe))


@pytest.mark.parametrize("make", [polarised_refnx, polarised_refl1d])
def test_polarised_curves_and_the_magnetic_profile(make):
    q = np.linspace(0.02, 0.2, 30)
    model = as_model(make(q, [2e-8 / q**4, 1e-8 / q**4]))
    draws = np.array([[100.0], [105.0]])
    found = {curve.series[0]: curve for curve in model.curves(draws, draws[0])}
    up, down = found.pop("++"), found.pop("--")
    np.testing.assert_allclose(up.y, 2 * down.y)
    assert up.fitted[0] > 2 * down.fitted[0]
    other = [c for c in model.curves(draws, draws[1]) if len(c.x)]
    squares = [
        sum(np.sum(((c.y - c.fitted) / c.error) ** 2) for c in cs) for cs in ([up, down], other)
    ]
    first, second = map(model.log_likelihood, draws)
    assert first - second == pytest.approx((squares[1] - squares[0]) / 2)
    assert list(found) == ["nuclear", "magnetic"]
    assert np.interp(50, found["nuclear"].grid, found["nuclear"].predictions[0]) == pytest.approx(4)
    areas = np.trapezoid(found["magnetic"].predictions, found["magnetic"].grid)
    np.testing.assert_allclose(areas, [150, 157.5], rtol=0.005)


@pytest.fixture
def bilby():
    return pytest.importorskip("bilby")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("with_state", [False, True])
def test_bilby_constraints_fixed_values_and_calling_styles(bilby, with_state):
    class WithArgument(bilby.Likelihood):
        def log_likelihood(self, parameters):
            return parameters["a"] * parameters["c"]

    class WithState(bilby.Likelihood):
        def log_likelihood(self):
            return self.parameters["a"] * self.parameters["c"]

    prior = bilby.core.prior
    priors = prior.PriorDict(
        {"a": prior.Uniform(0, 1), "c": 3.0, "b": prior.Uniform(0, 1, boundary="periodic")},
        conversion_function=lambda sample: sample | {"gap": sample["a"] - sample["b"]},
    )
    priors["gap"] = prior.Constraint(0, 1)
    model = from_bilby((WithState if with_state else WithArgument)(), priors)
    points, own = posterior_at_draws(model)
    a, b = points.T
    np.testing.assert_allclose(own, np.where(a > b, 3 * a, -np.inf))
    assert model.space.periodic.tolist() == [False, True]
    assert model.log_evidence_offset == pytest.approx(np.log(2), abs=0.006)


@pytest.mark.parametrize("kind", ["joint", "conditional"])
def test_bilby_priors_that_depend_on_each_other(bilby, kind):
    prior = bilby.core.prior
    if kind == "joint":
        both = prior.MultivariateGaussianDist(["slope", "level"], covs=[[1, 0.8], [0.8, 1]])
        priors = {name: prior.MultivariateGaussian(both, name) for name in both.names}
        correlation = 0.8
    else:
        follower = prior.ConditionalGaussian(lambda _, slope: {"mu": slope}, mu=0, sigma=1)
        priors = prior.ConditionalPriorDict({"level": follower, "slope": prior.Gaussian(0, 1)})
        correlation = 0.5**0.5
    model = from_bilby(bilby.likelihood.GaussianLikelihood(X, Y, line, 0.3), priors)
    points = model.to_points(model.space.draw(np.random.default_rng(0), 1000))
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(correlation, abs=0.06)  # four errors


def test_options_add_to_bilby_constraints(bilby):
    prior = bilby.core.prior
    priors = prior.PriorDict(
        {"slope": prior.Uniform(0, 4), "level": 1.0, "twice": prior.Constraint(0, 6)},
        conversion_function=lambda sample: sample | {"twice": 2 * sample["slope"]},
    )
    likelihood = bilby.likelihood.GaussianLikelihood(X, Y, line, 0.3)
    model = from_bilby(likelihood, priors, constraints=lambda x: x[:, 0] > 1)
    points, own = posterior_at_draws(model)
    np.testing.assert_array_equal(own > -np.inf, np.abs(points[:, 0] - 2) < 1)
    assert not model.vectorized  # so that a time limit is for one call


def test_bilby_runs_ptmpi_by_name(bilby, tmp_path):
    likelihood = bilby.likelihood.GaussianLikelihood(X, Y, line, 0.3)
    priors = {"slope": bilby.core.prior.Uniform(0, 4), "level": 1.0}
    result = bilby.run_sampler(likelihood, priors, sampler="ptmpi", outdir=str(tmp_path), seed=1)
    assert_slope(result.posterior["slope"])
    peak = stats.norm.logpdf(Y, line(X, SLOPE, 1), 0.3).sum()
    exact = peak + np.log(np.sqrt(2 * np.pi) * SLOPE_ERROR / 4)
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_err < 0.3
    assert bilby.read_in_result(tmp_path / "label_result.json").meta_data["ptmpi"]["converged"]
    assert ptmpi.load(tmp_path / "ptmpi_label").seed == 1
