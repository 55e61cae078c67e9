"""Recognise the objects that can stand for a Model."""

from ptmpi.errors import InputError
from ptmpi.model.model import Model


def as_model(source: object) -> Model:
    if isinstance(source, Model):
        return source
    raise InputError(f"expected a ptmpi.Model, not {type(source).__name__}")


def is_model(source: object) -> bool:
    return isinstance(source, Model)
