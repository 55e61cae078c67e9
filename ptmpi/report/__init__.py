"""A run as people and other programs read it: text, plots, HTML and exports."""
