"""The anneal, the hunts, and the settling of walkers in what they find."""
