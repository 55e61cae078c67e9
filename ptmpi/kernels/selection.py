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
from ptmpi.kernels.crank_nicolson import CrankNicolson
from ptmpi.kernels.differential import Differential
from ptmpi.kernels.dilation import Dilation
from ptmpi.kernels.dream import Dream
from ptmpi.kernels.independent import Independent, IndependentCopula
from ptmpi.kernels.jump import Jump, JumpKernel
from ptmpi.kernels.langevin import Langevin
from ptmpi.kernels.metropolis import Metropolis
from ptmpi.kernels.mode_difference import ModeDifference
from ptmpi.kernels.prior_draws import RedrawAll, RedrawOne
from ptmpi.kernels.quantile import QuantileDifference
from ptmpi.kernels.radial import Snooker, Stretch
from ptmpi.kernels.transported import Transported
from ptmpi.model import Model
from ptmpi.policy import POLICY

MoveChoice = str | Kernel | Jump
MoveChoices = (
    MoveChoice | Mapping[MoveChoice, float] | Sequence[MoveChoice | tuple[MoveChoice, float]]
)

NAMED: dict[str, tuple[Kernel, ...]] = {
    "mixture": (Independent(), CrankNicolson()),
    "copula": (IndependentCopula(),),
    "transport": (Transported(),),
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
# These join the default when the model has what they need, under that keyword.
OF_MODEL = {"groups": "groups", "jumps": "jumps", "langevin": "value_and_gradient"}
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
        least = self.least_weights_with(blend=False)
        return np.asarray(least + (1 - least.sum()) * np.eye(len(least))[np.argmax(least)])

    def least_weights_with(self, blend: bool) -> Floats:
        """On a rung with no blend, kernels that need one give way to the others."""
        least = self.least_weights * [blend or not kernel.needs_blend for kernel in self.kernels]
        return np.asarray(least * (self.least_weights.sum() / least.sum()))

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
    if not getattr(model, OF_MODEL[choice]):
        raise InputError(f"the move {choice!r} needs a Model with {OF_MODEL[choice]}=...")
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
    if all(choice == "groups" for choice, _ in pairs):
        for column in np.setdiff1d(np.arange(model.dim), np.concatenate(model.groups)):
            raise InputError(f"{model.names[column]} is in no group: name a second move for it")


def choose_kernels(choices: MoveChoices | None, model: Model) -> KernelSet:
    """Weights are learnt unless a weight is given; kernels without one then weigh 1."""
    offered = [name for name, keyword in OF_MODEL.items() if getattr(model, keyword)]
    pairs = parse([*POLICY.kernels, *offered] if choices is None else choices)
    fixed = any(weight is not None for _, weight in pairs)
    kernels, weights = [], []
    for choice, weight in pairs:
        for kernel, part in _parts(choice, model):
            least = JUMPS_WEIGHT * part if isinstance(kernel, JumpKernel) else kernel.least_weight
            kernels.append(kernel)
            weights.append((weight or 1) * part if fixed else least)
    _require_every_parameter_to_move(pairs, model)
    if all(kernel.needs_blend for kernel in kernels):
        raise InputError(f"the move {kernels[0].name} acts only at T=1: name a second move")
    total = sum(weights) if fixed else max(sum(weights), 1)
    return KernelSet((*_named_apart(kernels), RedrawAll()), np.array([*weights, 0]) / total)
