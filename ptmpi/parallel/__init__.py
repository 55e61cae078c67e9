"""Ranks, their messages and their signals. The only importer of mpi4py."""
