"""A run, step by step, a module a format."""
