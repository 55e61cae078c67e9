"""Densities that are fitted to draws and then serve as proposals."""
