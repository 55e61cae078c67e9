"""A keyword of the wrong type is named, and never ends in a bare traceback."""

import inspect

import numpy as np
import pytest

from ptmpi import (
    Flat,
    Model,
    Periodic,
    Prediction,
    from_log_prior,
    from_log_probability,
    from_unit_cube,
)
from ptmpi.errors import InputError, ModelError
from ptmpi.model.checking import check_model

SQUARE = {"a": (0, 1), "b": (0, 1)}
ITEMS = [None, True, 3, 2.5, "a", b"a", np.sum, object(), np.ones(2), np.array(1.0), {"a"}, {1: 2}]
JUNK = [
    *ITEMS,
    *([item] for item in ITEMS),
    *([[item], ["b"]] for item in ITEMS),
    *([(np.sum, item)] for item in ITEMS),
    *({"a": item} for item in ITEMS),
    *({"a": (item, item)} for item in ITEMS),
    *({"c": (np.sum, item)} for item in [*ITEMS, Periodic("a", None), Periodic(1, 1)]),
    {"c": (np.sum, Periodic(0, 1), 3)},
]
GOOD = {
    Model: {"log_likelihood": np.sum, "priors": SQUARE},
    from_log_probability: {"log_prob": np.sum, "bounds": [(0, 1)] * 2},
    from_unit_cube: {"log_likelihood": np.sum, "transform": np.sqrt, "names": 2},
    from_log_prior: {"log_likelihood": np.sum, "log_prior": np.sum, "guess": [0.5, 0.5]},
}


@pytest.mark.parametrize(
    ("build", "keyword"),
    [(f, name) for f in GOOD for name in inspect.signature(f).parameters if name != "options"],
)
def test_any_value_is_accepted_or_refused_in_words(build, keyword):
    bare = []
    for value in JUNK:
        try:
            model = build(**GOOD[build] | {keyword: value})
            check_model(model, nan_is_zero=False, draws=3)
        except InputError, ModelError:
            pass
        except Exception as error:
            bare.append((value, error))
    assert not bare


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("derived", [np.sum]),
        ("derived", np.sum),
        ("labels", ["$a$", "$b$"]),
        ("units", "m"),
        ("constraints", 3),
        ("groups", [0, 1]),
        ("interchangeable", True),
        ("jumps", "stretch"),
        ("predict", [np.sum]),
        ("vectorized", "no"),
        ("evidence_note", 3),
    ],
)
def test_the_refusal_names_the_keyword(keyword, value):
    with pytest.raises(InputError, match=keyword):
        Model(np.sum, SQUARE, **{keyword: value})


def test_none_means_nothing():
    names = [name for name in inspect.signature(Model).parameters if name not in GOOD[Model]]
    model = Model(np.sum, SQUARE, **dict.fromkeys(names))
    assert check_model(model, nan_is_zero=False).finite_share == 1
    assert (model.log_evidence_offset, model.evidence_note, model.jumps) == (0, "", ())


@pytest.mark.parametrize("scale", [-1, 0, np.nan, "wide"])
def test_a_flat_prior_needs_a_positive_scale(scale):
    with pytest.raises(InputError, match="scale"):
        Flat(low=0, scale=scale)


def test_a_prediction_leaves_out_masked_data():
    y = np.ma.masked_equal([5, -999, 6], -999)
    panel = Prediction(lambda p, x: 2 * x, [0, 1, 2], y, 0.1, series="abc")
    curve = panel.curve(np.ones((1, 1)), np.ones(1))
    assert (curve.y.tolist(), curve.fitted.tolist(), curve.series) == ([5, 6], [0, 4], ("a", "c"))
