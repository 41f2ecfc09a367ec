"""A command's status, where the script printed it: `echo $?`, or `&& echo passed`."""

import re

from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.setting import CHANGERS
from tracecheck.actions.testing.summaries import Printed

_FIRST_OF_PIPELINE = re.compile(r"\$\{PIPESTATUS\[0\]\}|\$\{?pipestatus\[1\]\}?")
_LAST = re.compile(r"\$\?|\$\{\?\}|\$LASTEXITCODE")
# Shorter words, such as "ok", are printed by too much else.
_DISTINCT = re.compile(r"[A-Za-z]{4}").search


def echoed_status(command: Invocation, invocations: list[Invocation], printed: Printed) -> bool | None:
    if command.is_detached:
        return None
    last_stage = [command, *command.downstream()][-1]
    later = invocations[invocations.index(last_stage) + 1 :]
    if later and later[0].program == "echo" and (status := _status_in(later[0], command, printed)) is not None:
        return status if status or is_surely_started(command, ok=False) else None
    echoes = [one for one in invocations if one.program == "echo"]
    for echo in echoes:
        text = _text_of(echo)
        if text in printed.distinct_lines and _DISTINCT(text) and echo.runs_only_after(command):
            return True if sum(_text_of(other) == text for other in echoes) == 1 else None
    return None


def is_surely_started(command: Invocation, *, ok: bool) -> bool:
    needs = command.needs
    while needs is not None:
        if not all(one.program in CHANGERS or (ok and one.succeeds_with_call) for one in needs.latest):
            return False
        needs = needs.earlier
    return True


def _status_in(echo: Invocation, command: Invocation, printed: Printed) -> bool | None:
    is_first = command.piped_to is not None and command.piped_from is None
    around = (_FIRST_OF_PIPELINE if is_first else _LAST).split(_text_of(echo))
    if len(around) != 2 or (command.piped_to is not None and not is_first):
        return None
    before, after = around
    lines = (line for line in printed.lines if line.startswith(before) and line.endswith(after))
    numbers = [text for line in lines if (text := line[len(before) : len(line) - len(after)]).isdigit()]
    return numbers[0] == "0" if len(numbers) == 1 else None


def _text_of(echo: Invocation) -> str:
    return " ".join(" ".join(word.text for word in echo.words[1:]).split())
