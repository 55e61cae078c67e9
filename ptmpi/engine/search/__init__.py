"""The best-fit search."""
