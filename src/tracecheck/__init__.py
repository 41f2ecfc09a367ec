"""A linter for the recorded traces of AI agents."""

from tracecheck._version import __version__

__all__ = ["__version__"]
