"""The mathematics of the other methods: dynamic temperature, and the best-fit search's cooling."""
