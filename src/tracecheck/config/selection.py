"""`--select` and `--ignore`."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracecheck._util.text import did_you_mean
from tracecheck.config.toml_file import RuleFileError
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.ruleset import RuleSet


def choose_rules(rule_set: RuleSet, select: Sequence[str], ignore: Sequence[str]) -> RuleSet:
    """Each argument is an id, or several with commas. Raises RuleFileError."""
    ids = [rule.id for rule in rule_set.rules]
    selected, ignored = _split(select, ids), _split(ignore, ids)
    unknown = [name for name in dict.fromkeys([*selected, *ignored]) if name not in ids]
    if unknown:
        raise RuleFileError([Problem(f'no rule has the id "{name}"{did_you_mean(name, ids)}') for name in unknown])
    left_out = frozenset(name for name in ids if name in ignored or (select and name not in selected))
    if len(left_out) == len(ids):
        raise RuleFileError([Problem("--select and --ignore leave no rule to check")])
    return replace(rule_set, rules=tuple(rule for rule in rule_set.rules if rule.id not in left_out), left_out=left_out)


def _split(arguments: Sequence[str], ids: list[str]) -> list[str]:
    return [name for text in arguments for name in ([text] if text in ids else map(str.strip, text.split(",")))]
