"""What each rank keeps of its segments, so that it is not sent again, and the rank can write it."""

import pickle
import weakref
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.phases.state import SamplerState
from ptmpi.record import Draws
from ptmpi.tempering.trace import Segment
from ptmpi.walkers import Block, Walkers

_OF_DRAWS = ("points", "log_likelihood")  # rank 0 computes the other fields of `Draws`


@dataclass(frozen=True)
class Held:
    """Names an array of which each rank has a part."""

    field: str  # of `Walkers`
    segments: range | None = None  # those whose T=1 states it joins; None for the walkers now


def _as_chains(states: Floats) -> Floats:
    """From (steps, copies, walkers, ...) to (walkers, copies x steps, ...), as in `Draws`."""
    return np.swapaxes(states, 0, 2).reshape(states.shape[2], -1, *states.shape[3:])


class Holdings:
    """One rank's. Segments are numbered from the start of the invocation."""

    walkers: Walkers
    _block: Block

    def __init__(self) -> None:
        self._cold: dict[int, tuple[Block, dict[str, Floats]]] = {}

    def keep(self, block: Block, segment: Segment, wanted: range) -> None:
        """`wanted` numbers the segments that may yet be written. This one is its last."""
        self._block, self.walkers = block, segment.walkers
        self._cold = {number: each for number, each in self._cold.items() if number in wanted}
        if wanted:
            cold = segment.trace.cold
            self._cold[wanted[-1]] = block, {name: getattr(cold, name) for name in _OF_DRAWS}

    def part(self, held: Held, has_block: bool) -> tuple[tuple[slice, slice], Floats] | None:
        """This rank's part of an array, and its place there."""
        if held.segments is None:
            return (self._block.index, getattr(self.walkers, held.field)) if has_block else None
        if held.segments[0] not in self._cold:
            return None
        block = self._cold[held.segments[0]][0]
        states = np.concatenate([self._cold[number][1][held.field] for number in held.segments])
        first, chains = block.rungs.start * len(states), _as_chains(states)
        return (block.index[1], slice(first, first + chains.shape[1])), chains


class HeldArrays:
    """Rank 0's account of which of its arrays the ranks hold."""

    def __init__(self, keeps_draws: bool) -> None:
        self.keeps_draws = keeps_draws
        self.blocks: tuple[Block, ...] = ()  # of the walkers that they hold
        self._walkers = b""  # a copy, since the engine may write into its own
        self._segments = range(0)  # those of the latest round that the ranks stepped
        self._round, self._steps = -1, 0
        self._draws: list[tuple[weakref.ref[Floats], Held]] = []

    def has_walkers(self, walkers: Walkers, blocks: tuple[Block, ...]) -> bool:
        places = [[block.index for block in each] for each in (blocks, self.blocks)]
        return bool(blocks) and places[0] == places[1] and pickle.dumps(walkers) == self._walkers

    def begin_segment(self, state: SamplerState, steps: int) -> range:
        """Returns the segments that the ranks should keep: those of draws not yet let go."""
        first, number = self._segments.start, self._segments.stop
        if state.round != self._round:
            first, self._round, self._steps = number, state.round, 0
        self.blocks, self._segments = (), range(first, number + 1)
        self._steps += steps
        self._draws = [(array, held) for array, held in self._draws if array() is not None]
        first = min([first, *(held.segments[0] for _, held in self._draws if held.segments)])
        return range(first, number + 1) if self.keeps_draws else range(0)

    def end_segment(self, walkers: Walkers, blocks: tuple[Block, ...]) -> None:
        self._walkers, self.blocks = pickle.dumps(walkers), blocks

    def note_draws(self, state: SamplerState, draws: Draws) -> None:
        """The ranks hold them if they stepped the whole round, and its end changed no value."""
        trace = state.trace
        if self.keeps_draws and trace and (state.round, trace.steps) == (self._round, self._steps):
            for name in _OF_DRAWS:
                array, stepped = getattr(draws, name), _as_chains(getattr(trace.cold, name))
                if array.shape == stepped.shape and array.tobytes() == stepped.tobytes():
                    self._draws.append((weakref.ref(array), Held(name, self._segments)))

    def by_id(self, state: SamplerState | None) -> dict[int, Held]:
        """The arrays of the draws and of `state` that the ranks can write."""
        found = [(array(), held) for array, held in self._draws]
        if state is not None and self.has_walkers(state.walkers, self.blocks):
            found += [(array, Held(name)) for name, array in vars(state.walkers).items()]
        return {id(array): held for array, held in found if array is not None and array.size}
