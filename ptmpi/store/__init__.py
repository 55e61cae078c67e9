"""A run's folder: checkpoints and draws. The only importer of h5py."""
