"""A suite's report, a module a format."""
