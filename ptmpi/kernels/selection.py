"""Turn a user's choice of `moves` into the kernels that a run draws from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.kernels.base import Kernel
from ptmpi.kernels.block import RedrawBlock
from ptmpi.kernels.crank_nicolson import CrankNicolson
from ptmpi.kernels.differential import Differential
from ptmpi.kernels.dilation import Dilation
from ptmpi.kernels.discrete import DiscreteWalk
from ptmpi.kernels.dream import Dream
from ptmpi.kernels.independent import Independent, IndependentCopula
from ptmpi.kernels.jump import Jump, JumpKernel
from ptmpi.kernels.langevin import Langevin
from ptmpi.kernels.metropolis import Metropolis
from ptmpi.kernels.mode_difference import ModeDifference
from ptmpi.kernels.prior_draws import RedrawAll, RedrawOne
from ptmpi.kernels.quantile import QuantileDifference
from ptmpi.kernels.radial import Snooker, Stretch
from ptmpi.model import Model
from ptmpi.policy import POLICY

MoveChoice = str | Kernel | Jump
MoveChoices = (
    MoveChoice | Mapping[MoveChoice, float] | Sequence[MoveChoice | tuple[MoveChoice, float]]
)

NAMED: dict[str, tuple[Kernel, ...]] = {
    "mixture": (Independent(), CrankNicolson()),
    "copula": (IndependentCopula(),),
    "block": (RedrawBlock(),),
    "mode-difference": (ModeDifference(),),
    "dream": (Dream(),),
    "de": (Differential(),),
    "snooker": (Snooker(),),
    "stretch": (Stretch(),),
    "metropolis": (Metropolis(),),
    "quantile": (QuantileDifference(),),
    "dilation": (Dilation(),),
    "redraw": (RedrawOne(),),
}
# These join the default when the model has that attribute. Last is how a user supplies it.
OF_MODEL = {
    "groups": ("groups", "groups=..."),
    "jumps": ("jumps", "jumps=..."),
    "langevin": ("value_and_gradient", "value_and_gradient=..."),
    "discrete": ("cells", "a discrete prior"),
}
JUMPS_WEIGHT = 0.1  # at the least, for a user's jumps: their worth may lie in rare leaps


@dataclass(frozen=True)
class KernelSet:
    kernels: tuple[Kernel, ...]  # the last serves the rung at beta = 0
    least_weights: Floats  # (kernels,); they sum to one if the user fixed the mix

    @property
    def draws_independently(self) -> bool:
        return not all(kernel.is_local for kernel in self.kernels)

    @property
    def first_weights(self) -> Floats:
        """Before anything has been measured."""
        least = self.least_weights
        return np.asarray(least + (1 - least.sum()) * np.eye(len(least))[np.argmax(least)])

    @property
    def dream_weights(self) -> Floats:
        """DREAM, beside the model's own groups and jumps at their least weights."""
        of_model = [isinstance(each, Differential | JumpKernel) for each in self.kernels]
        own = of_model * self.least_weights
        return np.where([isinstance(each, Dream) for each in self.kernels], 1 - own.sum(), own)


def _checked(move: object) -> MoveChoice:
    if isinstance(move, Kernel | Jump) or (isinstance(move, str) and move in (*NAMED, *OF_MODEL)):
        return move
    if callable(move) and not isinstance(move, type):
        return Jump(move)
    raise InputError(f"unknown move {move!r}; choose from {', '.join((*NAMED, *OF_MODEL))}")


def _weight(move: MoveChoice, rest: Sequence[object]) -> float | None:
    match rest:
        case [] | [None]:
            return None
        case [Real() as weight] if 0 < float(weight) < np.inf:
            return float(weight)
    raise InputError(f"the weight of move {move!r} must be one positive number")


def parse(choices: MoveChoices) -> list[tuple[MoveChoice, float | None]]:
    """Each choice with its weight, or None where the user gave none."""
    items: list[object] = [choices]
    if isinstance(choices, Mapping):
        items = list(choices.items())
    elif isinstance(choices, Sequence) and not isinstance(choices, str):
        items = list(choices)
    if not items:
        raise InputError("moves is empty; name at least one")
    rows = [item if isinstance(item, tuple | list) and item else [item] for item in items]
    return [(move := _checked(row[0]), _weight(move, row[1:])) for row in rows]


def _parts(choice: MoveChoice, model: Model) -> list[tuple[Kernel, float]]:
    """The kernels behind one choice, and how they divide its weight."""
    if isinstance(choice, Kernel):
        return [(choice, 1)]
    if isinstance(choice, Jump):
        return [(JumpKernel(choice, model), 1)]
    if choice in NAMED:
        return [(kernel, 1 / len(NAMED[choice])) for kernel in NAMED[choice]]
    attribute, needed = OF_MODEL[choice]
    if not getattr(model, attribute):
        raise InputError(f"the move {choice!r} needs a Model with {needed}")
    if choice == "discrete" and model.cells:
        return [(DiscreteWalk(model.cells), 1)]
    if choice == "langevin":
        return [(Langevin(), 1)]
    if choice == "groups":
        return [(Differential(model.groups), 1)]
    total = sum(weight for _, weight in model.jumps)
    return [(JumpKernel(Jump(jump), model), weight / total) for jump, weight in model.jumps]


def _named_apart(kernels: list[Kernel]) -> list[Kernel]:
    """Results list acceptance by name, so a name that recurs gets a number."""
    seen = Counter[str]()
    renamed = [copy(kernel) for kernel in kernels]
    for kernel in renamed:
        seen[kernel.name] += 1
        if seen[kernel.name] > 1:
            kernel.name = f"{kernel.name} {seen[kernel.name]}"
    return renamed


def _require_every_parameter_to_move(pairs: list[tuple[MoveChoice, Any]], model: Model) -> None:
    chosen, still = [choice for choice, _ in pairs], np.arange(model.dim)
    if all(choice in ("groups", "discrete") for choice in chosen):
        if "groups" in chosen:
            still = np.setdiff1d(still, np.concatenate(model.groups))
        for column in still[~(model.discrete[still] & ("discrete" in chosen))]:
            cause = "is in no group" if "groups" in chosen else "is not discrete"
            raise InputError(f"{model.names[column]} {cause}: name a second move for it")


def choose_kernels(choices: MoveChoices | None, model: Model) -> KernelSet:
    """Weights are learnt unless a weight is given; kernels without one then weigh 1."""
    offered = [name for name, (attribute, _) in OF_MODEL.items() if getattr(model, attribute)]
    offered = [name for name in offered if name != "discrete" or POLICY.discrete_walk]
    pairs = parse([*POLICY.kernels, *offered] if choices is None else choices)
    fixed = any(weight is not None for _, weight in pairs)
    kernels, weights = [], []
    for choice, weight in pairs:
        for kernel, part in _parts(choice, model):
            least = JUMPS_WEIGHT * part if isinstance(kernel, JumpKernel) else kernel.least_weight
            kernels.append(kernel)
            weights.append((weight or 1) * part if fixed else least)
    _require_every_parameter_to_move(pairs, model)
    total = sum(weights) if fixed else max(sum(weights), 1)
    return KernelSet((*_named_apart(kernels), RedrawAll()), np.array([*weights, 0]) / total)
