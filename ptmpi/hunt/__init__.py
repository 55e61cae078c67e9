"""The search for modes that the walkers have not found."""
