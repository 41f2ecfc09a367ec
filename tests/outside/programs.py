"""For tests of other makers' programs and frameworks. They are skipped where those are absent, but not in CI."""

import importlib.util
import os
import shutil

import pytest


def needs_module(name):
    """Call it at the top of a test file, before the imports that need it."""
    try:
        is_there = importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        is_there = False
    if not is_there:
        _absent(name)


def needs_program(name):
    """Its path. Only TRACECHECK_OUTSIDE_BIN is searched, so that nobody's own agent is run by accident."""
    folders = os.environ.get("TRACECHECK_OUTSIDE_BIN")
    return (folders and shutil.which(name, path=folders)) or _absent(name)


def _absent(name):
    if os.environ.get("TRACECHECK_REQUIRE_OUTSIDE"):
        pytest.fail(f"{name} is not installed", pytrace=False)
    pytest.skip(f"{name} is not installed", allow_module_level=True)
