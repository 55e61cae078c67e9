"""Numbers from a run's record: intervals, modes, diagnostics and comparisons."""
