"""Scenario suites: items, their samples, the report, and the comparison of two reports."""
