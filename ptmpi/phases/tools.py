"""What a phase is given at the end of a round."""

from dataclasses import dataclass

import numpy as np

from ptmpi.phases.state import SamplerState
from ptmpi.problem import Problem
from ptmpi.space import Space
from ptmpi.target import Target


@dataclass(frozen=True)
class Tools:
    problem: Problem
    target: Target  # its calls are added to the state's once the phase has returned
    rng: np.random.Generator

    @property
    def space(self) -> Space:
        return self.problem.space

    def evaluations(self, state: SamplerState) -> int:
        return state.evaluations + self.target.calls
