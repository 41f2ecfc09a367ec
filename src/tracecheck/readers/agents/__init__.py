"""The trajectory files of other coding agents."""
