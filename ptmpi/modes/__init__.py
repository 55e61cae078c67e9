"""The attempts to find mass that the walkers miss, and the sorting of the posterior into modes."""
