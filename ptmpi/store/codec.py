"""Trees of dataclasses as JSON, with their arrays set aside.

Decoding follows the type hints, so a file can only choose among the classes that a hint allows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ptmpi.store.schema import NAMES

Array = NDArray[Any]
_ARRAY, _CLASS = "$dataset", "$class"


def encode(value: object, arrays: dict[str, Array], path: str) -> Any:
    """The JSON form of `value`. Each array in it is put in `arrays`, under its path."""
    if isinstance(value, np.ndarray):
        arrays[path] = _narrowed(value)
        # Sums round differently in the two memory orders, so the order is part of the state.
        return {_ARRAY: path, "dtype": value.dtype.name, "order": "CF"[value.flags.fnc]}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value):
        cls: type = type(value)
        return ({} if cls in NAMES else {_CLASS: cls.__name__}) | {
            name: encode(getattr(value, attribute), arrays, _below(path, name))
            for name, (attribute, _) in _layout(cls).items()
        }
    if isinstance(value, Mapping):
        # Keys may be the user's text, which is not fit for a path.
        items = enumerate(value.items())
        return {str(key): encode(item, arrays, _below(path, index)) for index, (key, item) in items}
    if isinstance(value, tuple | list):
        return [encode(item, arrays, _below(path, index)) for index, item in enumerate(value)]
    raise TypeError(f"cannot store {path}, a {type(value).__name__}")


def decode(tree: Any, hint: Any, read: Callable[[str], Array]) -> Any:
    """Rebuild a value of the type `hint`. `read` fetches an array by its path."""
    if not isinstance(tree, dict | list):
        return tree
    if isinstance(tree, dict) and isinstance(tree.get(_ARRAY), str):
        return np.asarray(read(tree[_ARRAY]), dtype=tree["dtype"], order=tree["order"])
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return decode(tree, _member(tree, arguments), read)
    if isinstance(tree, list):
        fixed = origin is tuple and Ellipsis not in arguments
        hints = arguments if fixed else (arguments[:1] or (Any,)) * len(tree)
        items = [decode(item, each, read) for item, each in zip(tree, hints, strict=True)]
        return tuple(items) if origin is tuple else items
    if isinstance(hint, type) and is_dataclass(hint):
        known = ((*place, tree[name]) for name, place in _layout(hint).items() if name in tree)
        return hint(**{attribute: decode(item, each, read) for attribute, each, item in known})
    key_type, item_type = arguments or (str, Any)
    return {key_type(key): decode(item, item_type, read) for key, item in tree.items()}


def _below(path: str, part: str | int) -> str:
    """One level of groups, and dots after that: an HDF5 group costs as much as a dataset."""
    return f"{path}{'.' if '/' in path else '/'}{part}"


def _member(tree: dict[str, Any] | list[Any], members: tuple[Any, ...]) -> Any:
    """The member of a union that `tree` was made from."""
    if isinstance(tree, list):
        found = [each for each in members if get_origin(each) in (tuple, list, Sequence)]
    else:
        found = [each for each in members if getattr(each, "__name__", "") == tree.get(_CLASS)]
        found += [each for each in members if each in NAMES or get_origin(each) in (dict, Mapping)]
    if not found:
        raise TypeError(f"the stored value is none of {members}")
    return found[0]


@cache
def _layout(cls: type) -> dict[str, tuple[str, Any]]:
    """Each field's attribute and type hint, by its name in a file."""
    attributes, hints = [field.name for field in fields(cls) if field.init], get_type_hints(cls)
    names = NAMES[cls].split() if cls in NAMES else attributes
    if len(names) != len(attributes):
        raise TypeError(f"ptmpi.store.schema must name every field of {cls.__name__}")
    return {name: (each, hints[each]) for name, each in zip(names, attributes, strict=True)}


def _narrowed(array: Array) -> Array:
    """Small integers, such as mode labels, take one byte each."""
    if array.dtype.kind == "i" and array.size and array.min() >= -128 and array.max() < 128:
        return array.astype(np.int8)
    return array
