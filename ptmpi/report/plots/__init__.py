"""Each plot takes a result and returns a Matplotlib figure. They need the extra [report]."""
