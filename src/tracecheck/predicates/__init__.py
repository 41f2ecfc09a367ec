"""Selectors, tests on values, and conditions."""
