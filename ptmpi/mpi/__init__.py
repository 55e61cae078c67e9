"""The MPI executor, its workers and their messages. The only importer of mpi4py."""
