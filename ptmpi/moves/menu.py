"""Turn a user's choice of moves into the list that the engine draws from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.moves.base import Move
from ptmpi.moves.copula import Copula
from ptmpi.moves.crank_nicolson import CrankNicolson
from ptmpi.moves.differential import Differential
from ptmpi.moves.dilation import Dilation
from ptmpi.moves.dream import Dream
from ptmpi.moves.independent import Independent
from ptmpi.moves.jump import Jump, UserMove
from ptmpi.moves.metropolis import Metropolis
from ptmpi.moves.prior_draws import RedrawAll, RedrawOne
from ptmpi.moves.quantile import QuantileDifference
from ptmpi.moves.radial import Snooker, Stretch

MoveChoice = str | Move | Jump
MoveChoices = (
    MoveChoice | Mapping[MoveChoice, float] | Sequence[MoveChoice | tuple[MoveChoice, float]]
)

NAMED: dict[str, tuple[Move, ...]] = {
    "mixture": (Independent(), CrankNicolson()),
    "copula": (Copula(),),
    "dream": (Dream(),),
    "de": (Differential(),),
    "snooker": (Snooker(),),
    "stretch": (Stretch(),),
    "metropolis": (Metropolis(),),
    "quantile": (QuantileDifference(),),
    "dilation": (Dilation(),),
    "redraw": (RedrawOne(),),
}
DEFAULT = ("mixture", "copula", "dream", "quantile", "dilation", "redraw")
OF_MODEL = ("groups", "jumps")  # they join the default when the model has them
JUMPS_SHARE = 0.1  # at the least, for a user's jumps: their worth may lie in rare leaps


@dataclass(frozen=True)
class Menu:
    moves: tuple[Move, ...]  # the last serves the rung at beta = 0
    least_shares: Floats  # (moves,); they sum to one if the user fixed the mix

    @property
    def draws_independently(self) -> bool:
        return not all(move.is_local for move in self.moves)

    @property
    def first_shares(self) -> Floats:
        """Before anything has been measured."""
        least = self.least_shares_at(0)
        return np.asarray(least + (1 - least.sum()) * np.eye(len(least))[np.argmax(least)])

    def least_shares_at(self, beta: float) -> Floats:
        """Moves meant for T=1 sit out elsewhere, unless the user has left no choice."""
        least = self.least_shares * [beta == 1 or not move.is_for_cold_only for move in self.moves]
        return least if least.any() and self.least_shares.sum() < 0.999 else self.least_shares

    @property
    def dream_shares(self) -> Floats:
        """DREAM, beside the model's own groups and jumps at their least shares."""
        own = [isinstance(move, Differential | UserMove) for move in self.moves] * self.least_shares
        return np.where([isinstance(move, Dream) for move in self.moves], 1 - own.sum(), own)


def _checked(move: object) -> MoveChoice:
    if isinstance(move, Move | Jump) or (isinstance(move, str) and move in (*NAMED, *OF_MODEL)):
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


def _parts(choice: MoveChoice, model: Model) -> list[tuple[Move, float]]:
    """The moves behind one choice, and how they divide its weight."""
    if isinstance(choice, Move):
        return [(choice, 1)]
    if isinstance(choice, Jump):
        return [(UserMove(choice, model), 1)]
    if choice in NAMED:
        return [(move, 1 / len(NAMED[choice])) for move in NAMED[choice]]
    if not getattr(model, choice):
        raise InputError(f"the move {choice!r} needs a Model with {choice}=[...]")
    if choice == "groups":
        return [(Differential(model.groups), 1)]
    total = sum(weight for _, weight in model.jumps)
    return [(UserMove(Jump(jump), model), weight / total) for jump, weight in model.jumps]


def _named_apart(moves: list[Move]) -> list[Move]:
    """Results list acceptance by name, so a name that recurs gets a number."""
    seen = Counter[str]()
    renamed = [copy(move) for move in moves]
    for move in renamed:
        seen[move.name] += 1
        if seen[move.name] > 1:
            move.name = f"{move.name} {seen[move.name]}"
    return renamed


def _require_every_parameter_to_move(pairs: list[tuple[MoveChoice, Any]], model: Model) -> None:
    if all(choice == "groups" for choice, _ in pairs):
        for column in np.setdiff1d(np.arange(model.dim), np.concatenate(model.groups)):
            raise InputError(f"{model.names[column]} is in no group: name a second move for it")


def build_menu(choices: MoveChoices | None, model: Model) -> Menu:
    """Shares are learned unless a weight is given; moves without one then weigh 1."""
    offered = [name for name in OF_MODEL if getattr(model, name)]
    pairs = parse([*DEFAULT, *offered] if choices is None else choices)
    fixed = any(weight is not None for _, weight in pairs)
    moves, shares = [], []
    for choice, weight in pairs:
        for move, part in _parts(choice, model):
            least = JUMPS_SHARE * part if isinstance(move, UserMove) else move.least_share
            moves.append(move)
            shares.append((weight or 1) * part if fixed else least)
    _require_every_parameter_to_move(pairs, model)
    total = sum(shares) if fixed else max(sum(shares), 1)
    return Menu((*_named_apart(moves), RedrawAll()), np.array([*shares, 0]) / total)
