"""Adaptation between rounds: the fitted densities, the kernels, the ladder and the effort."""
