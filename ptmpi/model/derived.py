"""Quantities computed from the parameters and stored beside them."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.calls import Function, Signature, UserFunction
from ptmpi.model.priors import Periodic
from ptmpi.record import Parameter

Derived = Function | tuple[Function, Periodic]


@dataclass(frozen=True)
class DerivedParameter:
    parameter: Parameter
    function: UserFunction

    @classmethod
    def of(cls, name: str, source: Derived, signature: Signature) -> DerivedParameter:
        if name in signature.order:
            raise InputError(f"{name!r} has a prior, so it cannot also be derived")
        function, low, high = source, -np.inf, np.inf
        match source:
            case (function, Periodic(low=Real() as start, high=Real() as end)):
                low, high = float(start), float(end)
        periodic = function is not source
        if not callable(function) or (periodic and not 0 < high - low < np.inf):
            raise InputError(
                f"derived {name!r} must be a function, or (function, Periodic(low, high))"
            )
        return cls(
            Parameter(name, name, "", "", low, high, periodic),
            UserFunction(
                function, f"the derived parameter {name!r}", signature, "fiub", dimensionless=False
            ),
        )

    def __call__(self, points: Floats) -> Floats:
        values, low, high = self.function(points), self.parameter.low, self.parameter.high
        return low + (values - low) % (high - low) if self.parameter.periodic else values
