"""The best-fit search finds the maximum, follows its schedule, and starts from a guess."""

import numpy as np
import pytest
from scipy import stats

import ptmpi

BOX = {"x": (-10, 10), "y": (-10, 10)}


def bowl(x):
    return -50 * np.square(x - [1, 2]).sum(axis=1)


def search(function=bowl, priors=BOX, **keywords):
    model = ptmpi.Model(function, priors, vectorized=True)
    return ptmpi.find_best_fit(model, **{"seed": 1, "progress": False} | keywords)


def betas(fit):
    return np.array([each.beta for each in fit.history if each.phase == "anneal"])


@pytest.mark.slow
def test_finds_the_highest_of_many_peaks():
    def rastrigin(x):
        return -(np.square(x - 1) - 10 * np.cos(2 * np.pi * (x - 1)) + 10).sum(axis=1)

    fit = search(rastrigin, dict.fromkeys("abcd", (-5, 5)))
    assert fit.finished
    np.testing.assert_allclose(fit.point, 1, atol=1e-3)


def test_follows_a_curved_valley_to_its_top():
    fit = search(lambda x: -100 * (x[:, 1] - x[:, 0] ** 2) ** 2 - (1 - x[:, 0]) ** 2)
    assert fit.log_likelihood > -1e-3


def test_the_maximum_is_that_of_the_posterior_in_the_users_coordinates():
    # x^2 exp(-x) times exp(-3 x) peaks at 1/2.
    fit = search(lambda x: -3 * x[:, 0], {"rate": stats.gamma(3), "held": 1.0})
    assert fit.values == {"rate": pytest.approx(0.5, abs=1e-3)}
    assert fit.log_posterior == pytest.approx(fit.log_likelihood + stats.gamma(3).logpdf(0.5), 1e-3)


def test_a_maximum_on_a_bound():
    fit = search(priors={"x": (1.2, 10), "y": (-10, 10)})
    assert fit.log_likelihood == pytest.approx(-2, abs=0.01)


def test_a_guess_leads_to_a_needle():
    def needle(x):
        return np.maximum(bowl(x), 30 - 0.5 * np.square((x + 7) / 1e-5).sum(axis=1))

    fit = search(needle, guess={"x": -7.00002, "y": -6.99997})
    assert fit.log_likelihood == pytest.approx(30, abs=1e-3)


def test_a_search_cut_short_is_no_worse_than_its_guess():
    fit = search(guess=[1, 2], max_evaluations=700)
    assert not fit.finished
    assert fit.evaluations <= 700
    assert fit.log_likelihood == pytest.approx(0, abs=1e-9)


def test_a_ratio_sets_the_pace_of_cooling():
    slow = betas(search(schedule=0.7))
    np.testing.assert_allclose(slow[:-1] / slow[1:], 0.7)
    assert len(slow) > 2 * len(betas(search()))


def test_listed_temperatures_are_all_visited():
    fit = search(schedule=np.array([1e5, 300, 200, 7, 1, 0.01]))
    assert {1 / 1e5, 1 / 300, 1 / 200, 1 / 7} <= set(betas(fit))
    np.testing.assert_allclose(fit.point, [1, 2], atol=1e-3)


def test_resumes_to_the_same_point(output):
    assert not search(schedule=[300, 7], output=output, max_evaluations=3000).finished
    resumed = search(schedule=[300, 7], output=output)
    assert resumed.point.tobytes() == search(schedule=[300, 7]).point.tobytes()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        *(
            ({"schedule": bad}, "schedule")
            for bad in ("slow", 1.0, [], [1, 5], [5, 0], ["a"], None)
        ),
        ({"guess": {"z": 1}}, "'z'"),
        ({"guess": [11, 0]}, "outside its prior"),
        ({"ess": 100}, "ess is a setting of sample"),
        ({"max_evaluations": 5}, "allow more"),
    ],
)
def test_bad_input_is_named(keywords, words):
    with pytest.raises(ptmpi.InputError, match=words):
        search(**keywords)
