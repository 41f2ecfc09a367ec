"""The table of rule kinds. A module is imported only when a rule file names its kind."""

from importlib import import_module

from tracecheck.rules.base import Rule

KINDS = {
    "requires": "requires:Requires",
    "order": "order:Order",
    "forbids": "forbids:Forbids",
    "args": "args:Args",
    "max_steps": "max_steps:MaxSteps",
    "no_repeated_failure": "no_repeated_failure:NoRepeatedFailure",
    "ends": "ends:Ends",
}


def rule_class(kind: str) -> type[Rule]:
    module, _, name = KINDS[kind].partition(":")
    found: type[Rule] = getattr(import_module(f"tracecheck.rules.{module}"), name)
    return found
