"""Codex's rollouts and `exec --json` streams."""
