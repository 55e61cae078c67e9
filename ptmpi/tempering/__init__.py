"""A round of parallel tempering: its tuning, its steps and swaps, and the trace that it leaves."""
