"""The totals of runs, a module a format."""
