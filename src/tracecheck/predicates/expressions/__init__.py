"""Expressions: a subset of Python's syntax on JSON's values, where what cannot be worked out is unknown.

`syntax` parses, `compiler` turns the tree into closures over `operators` and `functions`, and `explain` says why one
was false. `memory` keeps, for one run, what the names stand for. Nothing is ever handed to `eval`.
"""
