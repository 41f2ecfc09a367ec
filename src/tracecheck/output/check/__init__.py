"""The report of a check, a module a format."""
