"""Turn a user's choice of moves into the list that the engine draws from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.moves.base import Move
from ptmpi.moves.crank_nicolson import CrankNicolson
from ptmpi.moves.dilation import Dilation
from ptmpi.moves.dream import Dream
from ptmpi.moves.independent import Independent
from ptmpi.moves.prior_draws import RedrawAll, RedrawOne

MoveChoice = str | Move
MoveChoices = (
    MoveChoice | Mapping[MoveChoice, float] | Sequence[MoveChoice | tuple[MoveChoice, float]]
)

NAMED: dict[str, tuple[Move, ...]] = {
    "mixture": (Independent(), CrankNicolson()),
    "dream": (Dream(),),
    "dilation": (Dilation(),),
    "redraw": (RedrawOne(),),
}
DEFAULT = ("mixture", "dream", "dilation", "redraw")


@dataclass(frozen=True)
class Menu:
    moves: tuple[Move, ...]  # the last serves the rung at beta = 0
    least_shares: Floats  # (moves,); they sum to one if the user fixed the mix

    @property
    def draws_independently(self) -> bool:
        return any(isinstance(move, Independent) for move in self.moves)


def parse(choices: MoveChoices) -> list[tuple[MoveChoice, float | None]]:
    """Each choice with its weight, or None where the user gave none."""
    items = (
        [choices]
        if isinstance(choices, str | Move)
        else list(choices.items() if isinstance(choices, Mapping) else choices)
    )
    pairs = [tuple(item) if isinstance(item, tuple | list) else (item, None) for item in items]
    if not pairs:
        raise InputError("moves is empty; name at least one")
    for move, *weight in pairs:
        if not isinstance(move, Move) and not (isinstance(move, str) and move in NAMED):
            raise InputError(f"unknown move {move!r}; choose from {', '.join(NAMED)}")
        if weight != [None] and not (
            len(weight) == 1 and isinstance(weight[0], Real) and 0 < float(weight[0]) < np.inf
        ):
            raise InputError(f"the weight of move {move!r} must be one positive number")
    return pairs  # type: ignore[return-value]


def build_menu(choices: MoveChoices | None, model: Model) -> Menu:
    """Shares are learned unless a weight is given; moves without one then weigh 1."""
    pairs = parse(DEFAULT if choices is None else choices)
    fixed = any(weight is not None for _, weight in pairs)
    moves, shares = [], []
    for choice, weight in pairs:
        parts = NAMED[choice] if isinstance(choice, str) else (choice,)
        moves += parts
        shares += [(weight or 1) / len(parts) if fixed else part.least_share for part in parts]
    total = sum(shares) if fixed else max(sum(shares), 1)
    return Menu((*moves, RedrawAll()), np.array([*shares, 0]) / total)
