"""Tuning between rounds: each rung's proposals, the mix of moves, and the ladder."""
