"""Whether a job and its model are the stored ones, and the same on every rank."""
