"""Runs that start from another's draws, against exact answers."""

import shutil

import numpy as np
import pytest
import two_peaks
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import MODEL, fingerprint, ptmpi, slow
from scipy import stats
from scipy.special import logsumexp
from synthetic_records import annealing, normal_points, parameter, result_of

import ptmpi as package
from ptmpi.cli.main import main
from ptmpi.identity.starting import starting_points

BOX, QUIET = (-10, 10), {"seed": 1, "progress": False}


def peaks(priors, *centres, weights=(1,), width=0.1):
    """Normal peaks whose weights sum to one, so that the evidence is one over the box's volume."""

    def log_likelihood(x):
        terms = [stats.norm.logpdf(x, centre, width).sum(axis=1) for centre in centres]
        return logsumexp(terms + np.log(weights)[:, None], axis=0)

    return package.Model(log_likelihood, priors, vectorized=True)


def earlier(**changes):
    """A run that found x = 3 and y = 0, each to 0.1."""
    points = 0.1 * normal_points() + [3, 0]
    return result_of(points, [parameter("x"), parameter("y")], **changes)


def assert_exact(result, evidence, name, distribution):
    assert result.converged
    made = {check.name for check in result.checks if check.passed}
    assert made >= {"mode search", "outward push", "replicate"}
    assert result.log_evidence == pytest.approx(np.log(evidence), abs=0.06)  # four errors aimed for
    values = result.samples[:, result.names.index(name)]
    assert stats.kstest(values, distribution).statistic < 0.05  # 2.2 / sqrt(ess)


def test_moved_data_with_a_parameter_added_and_one_dropped():
    model = peaks({"z": BOX, "x": BOX}, [-4, 3.1])
    result = package.sample(model, start_from=earlier(), **QUIET)
    assert_exact(result, 1 / 400, "x", stats.norm(3.1, 0.1).cdf)


def test_a_prior_that_cuts_the_old_draws():
    result = package.sample(peaks({"x": (3, 5), "y": BOX}, [3, 0]), start_from=earlier(), **QUIET)
    assert result.record.outcome.events[0].phase == "Warmup"
    assert_exact(result, 0.5 / 40, "x", stats.halfnorm(3, 0.1).cdf)


def test_a_mode_that_the_old_run_lacked():
    model = peaks({"x": BOX, "y": BOX}, [3, 0], [-6, 5], weights=(0.3, 0.7))
    result = package.sample(model, start_from=earlier(), **QUIET)
    old, new = stats.norm(3, 0.1), stats.norm(-6, 0.1)
    assert_exact(result, 1 / 400, "x", lambda x: 0.3 * old.cdf(x) + 0.7 * new.cdf(x))


@pytest.mark.parametrize(
    "old", [earlier, slow(annealing), slow(lambda: result_of(normal_points()))]
)
def test_a_useless_run(old):
    result = package.sample(peaks({"x": BOX, "y": BOX}, [-6, 5]), start_from=old(), **QUIET)
    assert result.record.outcome.events[0].phase == "SMC"
    assert_exact(result, 1 / 400, "x", stats.norm(-6, 0.1).cdf)


@pytest.mark.parametrize("ranks", [1, slow(3)])
def test_it_resumes_to_the_same_bits_without_the_old_run(tmp_path, ranks):
    old, new = tmp_path / "old", tmp_path / "new"
    job = {"ess": None, "max_evaluations": 9000, "seed": 2, "progress": False}
    first = package.sample(two_peaks.model(), output=old, **job)
    whole = package.sample(two_peaks.model(), start_from=first, **job)
    assert whole.record.outcome.events[0].phase == "Warmup"
    words = ["run", MODEL, "-o", new, "--start-from", old, "--seed=2", "--ess=none"]
    assert main([*map(str, words), "--max-evaluations=10"]) == 3
    shutil.rmtree(old)
    if ranks > 1:
        ptmpi(*words, "--max-evaluations=9000", status=3, ranks=ranks)
    else:
        assert main([*map(str, words), "--max-evaluations=9000"]) == 3
    assert fingerprint(new) == fingerprint(whole)


@pytest.mark.parametrize("start", ["", 3, "no such folder"])
def test_a_bad_start_leaves_nothing(start, output):
    with pytest.raises(package.InputError, match=r"start_from must|no folder"):
        package.sample(peaks({"x": BOX}, [0]), start_from=start, output=output)
    assert not output.exists()


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.floats(-3, 3), st.floats(-6, -1), st.sampled_from([1, -1]))
def test_a_transform_is_inverted(centre, log_width, sign):
    def transform(u):  # y depends on x
        x = sign * (20 * u[:, 0] - 10)
        return np.column_stack([x, x + 5 * u[:, 1]])

    model = package.from_unit_cube(lambda x: 0 * x[:, 0], transform, ["x", "y"], vectorized=True)
    points = 10**log_width * normal_points(2, 4, 100) + [centre, centre + 2]
    start = starting_points(model, result_of(points, [parameter("x"), parameter("y")]), 0)
    found, wanted = (np.sort(each.reshape(-1, 2), axis=0) for each in (start.points, points))
    assert np.abs(found - wanted).max() < 0.05 * 10**log_width


def test_discrete_periodic_and_derived_values_carry_over():
    points = normal_points(2)
    points[..., 0], points[..., 1] = 2, 7 + 0.01 * points[..., 1]
    old = result_of(points, [parameter("k"), parameter("a")], derived={"b": points[..., 1] - 5})
    priors = {"k": stats.randint(0, 4), "a": package.Periodic(0, 5), "b": BOX, "c": (0, 1)}
    start = starting_points(package.Model(lambda x: 0.0, priors), old, 0)
    assert np.abs(start.points[0, :, :3] - 2).max() < 0.06
    # The latent value fills the discrete value's share of the prior, as a new parameter's does all.
    assert stats.kstest(stats.norm.cdf(start.latent[0, :, 0]), "uniform", (0.5, 0.25)).pvalue > 1e-3
    assert stats.kstest(start.points[0, :, 3], "uniform").pvalue > 1e-3
