"""The `tracecheck` fixture. Nothing else of the package is imported until a test asks for it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tracecheck.api.checks import Report


@pytest.fixture(scope="session")
def tracecheck() -> Callable[..., Report]:
    """`tracecheck(rules, trace)` fails the test unless the trace, a path or what a run returned, passes the rules."""
    from tracecheck.api import checks as api

    def check(rules: Any, trace: Any, *, allow_exec: bool = False, **options: Any) -> Report:
        __tracebackhide__ = True
        if not isinstance(rules, api.Rules):
            rules = api.load_rules(rules, allow_exec=allow_exec, offline=options.get("offline", False))
        # The answer that smolagents returns is a string too.
        is_path = isinstance(trace, os.PathLike) or (isinstance(trace, str) and not hasattr(trace, "to_raw"))
        report = api.check(rules, trace, **options) if is_path else api.check_messages(rules, trace, **options)
        report.assert_ok()
        return report

    return check
