"""Metropolis-Hastings proposals, one kind to a file. Users choose among them with `moves`."""
