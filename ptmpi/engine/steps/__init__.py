"""Steps and swaps: what every rank does within a round."""
