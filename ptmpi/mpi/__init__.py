"""The ranks, their tasks, and their messages over MPI or sockets. The only importer of mpi4py."""
