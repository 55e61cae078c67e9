"""The Student-t mixture that each rung learns, and the modes that it reveals."""
