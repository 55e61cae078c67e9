import json

import numpy as np
import pytest
from synthetic_records import normal_points, result_of

from ptmpi.errors import InputError
from ptmpi.report.comparison import compare


def run(log_evidence, error=0.03, **changes):
    points = normal_points(1, 2, 4)
    return result_of(points, log_evidence=log_evidence, log_evidence_error=error, **changes)


def test_bayes_factors_errors_and_probabilities():
    comparison = compare({"one": run(-1e6 - np.log(4)), "two": run(-1e6, 0.04)})
    best, other = comparison.runs
    assert (best.name, best.log_bayes_factor, best.log_bayes_factor_error) == ("two", 0, 0)
    assert other.log_bayes_factor == pytest.approx(-np.log(4))
    assert other.log_bayes_factor_error == pytest.approx(0.05)
    assert (best.probability, other.probability) == pytest.approx((0.8, 0.2))
    assert (best.probability_error, other.probability_error) == pytest.approx((0.008, 0.008))
    assert "-1.386 +/- 0.050 0.2000 +/- 0.0080 positive" in " ".join(str(comparison).split())
    assert json.loads(json.dumps(comparison.to_dict()))["runs"][1]["name"] == "one"


def test_a_difference_within_the_errors_is_no_preference():
    assert "none within the errors" in str(compare([run(0, 2), run(-3, 2)]))


def test_an_unconverged_run_gets_no_grade():
    text = str(compare([run(0), run(-50, status="unconverged")]))
    assert "run 2: Not converged" in text
    assert "very strong" not in text


def test_a_run_without_evidence_is_named():
    flat = run(None, None, evidence_note="A prior is improper.")
    assert compare([run(0), run(1), flat]).notices == (
        "run 3 has no evidence. A prior is improper.",
    )
    with pytest.raises(InputError, match=r"run 2 has no evidence\. A prior is improper"):
        compare([run(0), flat])


@pytest.mark.parametrize("given", [["runs/a", "runs/b"], {"a": 1, "b": 2}, run(-3.0)])
def test_only_results_are_compared(given):
    with pytest.raises(InputError, match="list or dictionary of Results"):
        compare(given)
