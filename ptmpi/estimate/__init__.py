"""What the rounds estimate, the errors of that, and the checks of the verdict."""
