"""One module or folder for each kind of rule. It is imported only when a rule file names its kind."""

from importlib import import_module

from tracecheck.rules.base import Rule

KINDS = {
    "requires": "requires:Requires",
    "order": "order:Order",
    "forbids": "forbids:Forbids",
    "args": "args:Args",
    "check": "check:Check",
    "max_steps": "max_steps:MaxSteps",
    "no_repeated_failure": "no_repeated_failure:NoRepeatedFailure",
    "ends": "ends:Ends",
    "allows": "allows:Allows",
    "count": "count:Count",
    "followed_by": "followed_by:FollowedBy",
    "never_after": "never_after:NeverAfter",
    "confirmed": "confirmed:Confirmed",
    "grounded": "grounded:Grounded",
    "schema": "schema:Schema",
    "text": "text:Text",
    "claim": "claim:Claim",
    "no_repeated_call": "no_repeated_call:NoRepeatedCall",
    "calls": "calls:Calls",
    "meta": "meta:Meta",
    "assert": "assertion:Assert",
    "code": "code:Code",
    "gate": "gate:Gate",
    "custom": "custom:Custom",
}


def rule_class(kind: str) -> type[Rule]:
    module, _, name = KINDS[kind].partition(":")
    found: type[Rule] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
