"""A comparison of two suite reports, a module a format."""
