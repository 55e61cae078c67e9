"""Dynamic temperature: rounds with a boosted acceptance rule, and the weights that undo it."""
