import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from ptmpi.arrays import Floats
from ptmpi.store import checksummed
from ptmpi.store.codec import decode, encode


@dataclass(frozen=True)
class Leaf:
    values: Floats
    note: str | None = None


@dataclass(frozen=True)
class Tree:
    leaves: tuple[Leaf, ...]
    pair: tuple[int, Leaf | None]
    named: dict[str, float]
    numbered: dict[int, tuple[float, ...]]
    loose: dict[str, Any] = field(default_factory=dict)


dtypes = st.sampled_from(["float64", "float32", "int64", "int32", "uint64", "bool"])
arrays = npst.arrays(dtypes, npst.array_shapes(min_dims=0, min_side=0, max_side=4))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays, st.booleans(), st.text(), st.floats(), st.integers())
def test_a_tree_comes_back_from_a_file_bit_for_bit(
    tmp_path_factory, array, flip, text, number, whole
):
    array = array.T if flip else array
    named = {text: number, "$dataset": 1.0, "a/b": 2.0}
    tree = Tree((Leaf(array, text),), (whole, None), named, {3: (0.1,)}, {"x": [1, {"y": None}]})
    path = tmp_path_factory.mktemp("codec") / "tree.h5"
    checksummed.write(path, {"tree": tree})
    with checksummed.opened(path) as file:
        back = checksummed.read(file, "tree", Tree)
    values = back.leaves[0].values
    assert (values.dtype, values.shape) == (array.dtype, array.shape)
    assert values.tobytes() == array.tobytes()
    assert values.flags.fnc == array.flags.fnc
    assert repr(back) == repr(tree)


def test_a_field_added_since_takes_its_default():
    arrays = {}
    tree = json.loads(json.dumps(encode(Leaf(np.ones(2), "x"), arrays, "leaf")))
    del tree["note"]
    assert decode(tree, Leaf, arrays.get).note is None


@dataclass(frozen=True)
class Twig:
    values: Floats
    note: str | None = None


@dataclass(frozen=True)
class Bud:
    pass


Part = Leaf | Twig | Bud | tuple[Bud, ...] | dict[str, Bud] | float | None
parts = st.one_of(
    *(st.builds(cls, st.just(np.ones(2)), st.text()) for cls in (Leaf, Twig)),
    st.sampled_from([Bud(), (Bud(),), (), {"a": Bud()}, {"$class": Bud()}, {}, 1.5, None]),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(parts))
def test_a_union_comes_back_as_the_member_that_it_was(items):
    arrays = {}
    tree = json.loads(json.dumps(encode(items, arrays, "parts")))
    assert repr(decode(tree, list[Part], arrays.get)) == repr(items)


def test_a_file_cannot_name_a_class_outside_the_union():
    with pytest.raises(TypeError, match="none of"):
        decode({"$class": "Tree"}, Leaf | Twig, None)


def test_what_would_need_a_pickle_is_refused():
    with pytest.raises(TypeError, match="leaf/note"):
        encode(Leaf(np.ones(2), print), {}, "leaf")
