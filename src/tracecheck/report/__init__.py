"""The result of a check: findings, diagnostics and baselines."""
