"""Models from the forms that other packages use. Each imports its package only when called."""
