"""Selectors, tests on values, conditions and expressions."""
