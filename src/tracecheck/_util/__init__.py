"""Helpers that know nothing of traces or rules."""
