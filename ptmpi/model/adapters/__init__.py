"""Models from the forms that other packages use. None of those packages is imported here."""
