"""Calls of the model that hang, crash, or lose a child process to a signal."""
