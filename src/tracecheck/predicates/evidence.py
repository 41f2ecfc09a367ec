"""Words for a finding on why a selector picked a call, or did not."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from tracecheck._util.fields import MISSING
from tracecheck._util.regex import Regex
from tracecheck.actions.action import Action
from tracecheck.actions.arguments import files_of, unreadable
from tracecheck.actions.paths import shown_from
from tracecheck.predicates.on_actions import VERBS
from tracecheck.predicates.on_calls import args_match, names_file, runs
from tracecheck.predicates.pick import Pick
from tracecheck.predicates.scope import Scope
from tracecheck.predicates.selector import Selector
from tracecheck.predicates.where import Mismatch
from tracecheck.trace.events import Call


def evidence(selector: Selector, call: Call, scope: Scope, pick: Pick | None = None) -> str:
    """The tool, and the part of its arguments that made this selector pick it."""
    keys, args, quote = selector.keys, call.args, scope.quote
    name = quote.text(call.tool)
    if selector.looks_at_actions and pick is None:
        pick = next((pick for pick in selector.picks(call, True, scope) if pick.selected is True), None)
    if pick is not None and pick.action is not None:
        sides = ((side, getattr(one.keys, side)) for one in _with_choices(selector) for side in ("removed", "added"))
        return _of_action(pick.action, call, scope, ((side, regex) for side, regex in sides if regex is not None))
    if keys.command is not None and isinstance(found := scope.commands_of(call).find(keys.command), str):
        return f"{name} `{quote.text(found, part_of=args)}`"
    if keys.path is not None:
        for file in files_of(call.tool, args, scope.vocabulary).paths:
            if keys.path.holds(file, scope.run.cwd, scope.workspace_if_followed) is True:
                return f"{name} on {quote.value(file, part_of=_patch_holding(file, args))}"
    if keys.where is not None and keys.args_match is None and unreadable(args) is None:
        values = keys.where.values(args).items()
        return f"{name} with {', '.join(f'{key} = {quote.value(v)}' for key, v in values if v is not MISSING)}"
    for choice in chain.from_iterable(keys.choices):
        if choice.selects(call, scope) is True:
            return evidence(choice, call, scope)
    return f"{name} {quote.value(args, keys.args_match.search if keys.args_match else None)}" if args else name


def circumstances(selector: Selector, call: Call, scope: Scope) -> tuple[str, ...]:
    """The terms of `call_when`, with the values that they had."""
    condition = selector.keys.call_when
    return () if condition is None else condition.explain(scope.state_before(call), scope.quote)


def mismatches(selector: Selector, call: Call, scope: Scope) -> list[Mismatch]:
    """Why a call with the right name is not selected. Quote each `actual` before showing it."""
    keys, args = selector.keys, call.args
    misses = [] if keys.where is None else keys.where.mismatches(args, scope.run.cwd)
    if keys.args_match is not None and args_match(keys.args_match, call, scope) is not True:
        misses.append(Mismatch("arguments", f"matching {keys.args_match}", args))
    if selector.looks_at_actions or selector.inner:
        if not misses and selector.selects(call, scope) is not True:
            misses.append(Mismatch("arguments", f"of a {selector.description}", args))
        return misses
    if keys.command is not None and runs(keys.command, call, scope) is not True:
        command = next(iter(scope.commands_of(call).given), MISSING)
        misses.append(Mismatch("command", f"matching {keys.command}", command))
    if keys.path is not None and names_file(keys.path, call, scope) is not True:
        path = next(iter(files_of(call.tool, args, scope.vocabulary).paths), MISSING)
        misses.append(Mismatch("path", keys.path.description, path))
    if keys.if_ is not None and scope.memory.holds(keys.if_, call) is not True:
        misses.append(Mismatch(keys.if_.text, "= true", False))
    if keys.call_when is not None and keys.call_when.evaluate(scope.state_before(call)) is not True:
        misses.append(Mismatch(keys.call_when.text, "= true", False))
    return misses


def _with_choices(selector: Selector) -> list[Selector]:
    """The selector and those that it holds, but not those under `except`, which say nothing of why it selects."""
    found = [selector]
    for one in found:
        found += [inner for inner in chain.from_iterable(one.keys.choices) if inner not in found]
    return found


def _of_action(action: Action, call: Call, scope: Scope, sought: Iterator[tuple[str, Regex]]) -> str:
    """The tool and what it did. `sought` gives the regexes on `added` and `removed`, to show the line that matched."""
    quote, args = scope.quote, call.args
    name = quote.text(call.tool)
    command = "" if action.by is None or not action.by.text else f" `{quote.text(action.by.text, part_of=args)}`"
    target = action.url if action.path is None else action.path
    if action.kind is None or not isinstance(target, str):
        return name + command
    shown = quote.value(shown_from(target, scope.run.cwd) if action.url is None else target, part_of=args)
    lines = (
        f", {'adding' if side == 'added' else 'removing'} {quote.value(line.strip(), regex.search, part_of=args)}"
        for side, regex in sought
        for line in getattr(action, side).known
        if regex.search(line)
    )
    by = f"{name} `{quote.text(action.by.program)}`" if action.by is not None and action.by.program else name
    return f"{by} {VERBS[action.kind]} {shown}{next(lines, '')}"


def _patch_holding(file: str, args: Any) -> Any:
    """The arguments, if the name was cut out of a patch in them."""
    return None if type(args) is dict and file in args.values() else args
