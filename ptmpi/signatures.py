"""The signatures of users' functions."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations are left as text, since they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING)
