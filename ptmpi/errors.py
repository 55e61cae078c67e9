"""The failures that ptmpi names for its users."""


class InputError(ValueError):
    """A setting, prior, file or folder is unusable. Exit status 2."""


class ModelError(RuntimeError):
    """The user's model raised, or returned something that is no log-likelihood. Exit status 1."""


class StorageError(OSError):
    """A run could not be written or read back. Exit status 1."""
