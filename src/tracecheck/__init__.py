"""A linter for the recorded traces of AI agents. Only the names in `__all__` are public."""

from tracecheck._version import __version__

# Each name is imported at first use, since pytest imports this package in every test run, for its plugin.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tracecheck.api.checker import Checker
    from tracecheck.api.checks import Report, Rules, check, check_messages, load_rules, parse_rules
    from tracecheck.api.guard import Guard
    from tracecheck.config.toml_file import RuleFileError
    from tracecheck.guard.decision import Decision
    from tracecheck.report.findings import Finding
    from tracecheck.rules.kinds.custom.view import Run, Step
    from tracecheck.rules.programs import (
        ProgramResult,
        max_calls,
        max_depth,
        no_loops,
        no_nested_calls,
        only_tools,
        validate_program,
    )

__all__ = [
    "Checker",
    "Decision",
    "Finding",
    "Guard",
    "ProgramResult",
    "Report",
    "RuleFileError",
    "Rules",
    "Run",
    "Step",
    "__version__",
    "check",
    "check_messages",
    "load_rules",
    "max_calls",
    "max_depth",
    "no_loops",
    "no_nested_calls",
    "only_tools",
    "parse_rules",
    "validate_program",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        from importlib import import_module

        if name in __all__:
            for home in (
                "rules.programs",
                "rules.kinds.custom.view",
                "config.toml_file",
                "api.checks",
                "api.checker",
                "api.guard",
            ):
                module = import_module(f"tracecheck.{home}")
                if hasattr(module, name):
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module 'tracecheck' has no attribute {name!r}")

    def __dir__():
        return __all__


del TYPE_CHECKING
