"""The exchange of states among ranks that own different rungs of the same walkers."""

from collections.abc import Sequence

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.parallel.team import Channel, Check, Team


def exchange(team: Team, group: Sequence[int], check: Check, mine: Floats) -> Floats:
    """Join the arrays of the ranks in `group`, in its order, along axis 0 on each of them.

    `mine` is (my rungs, my walkers, k), and the result (all rungs, my walkers, k).
    """
    others = [rank for rank in group if rank != team.rank]
    if not others:
        return mine
    payload = mine.tobytes()
    for rank in others:
        team.post(rank, Channel.EXCHANGE, payload)
    team.expect(others, Channel.EXCHANGE, check)
    team.flush(check)
    parts = (payload if rank == team.rank else team.take(rank, Channel.EXCHANGE) for rank in group)
    return np.frombuffer(bytearray().join(parts), mine.dtype).reshape(-1, *mine.shape[1:])
