"""Proposals, one kind a file, and the one rule that accepts them."""
