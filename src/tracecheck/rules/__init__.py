"""The kinds of rule in `kinds/`, and beside it what they share."""
