"""Which draws are kept, what they estimate, and whether that can be trusted."""
