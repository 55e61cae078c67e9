"""Calls of the model: counted, timed, and guarded against hangs, crashes and stop signals."""
