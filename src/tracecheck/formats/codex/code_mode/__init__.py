"""Codex's code mode, in which the model writes JavaScript that calls its tools."""
