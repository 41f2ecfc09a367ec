"""What Gemini CLI's tools say of their own outcome, under a status that is "success" in any case."""

import re
from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import decoded, dig
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.trace.events import Call
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

SHELL = "run_shell_command"
QUESTION_TOOL = "ask_user"
SUBAGENT_TOOLS = frozenset(
    {"invoke_agent", "delegate_to_agent", "browser_agent", "cli_help", "codebase_investigator", "generalist"}
)
_WRAPPER = r"(?:<untrusted_context>\s*)?"
_STOPPED = re.compile(
    rf"{_WRAPPER}(?:Command (?:was (?:automatically )?cancelled|cancelled by user|injection detected|rejected:)"
    r"|Blocked: command substitution)"
).match
# Tied to the end of the output, where the tool writes it.
_FAILING_TRAILER = re.compile(
    r"\n(?:Exit Code: -?[1-9]\d*|Signal: (?:[1-9]\d*|SIG\w+))"
    r"(?:\n(?:Signal: |Background PIDs: |Process Group PGID: |</).*)*\s*\Z"
).search
_TRAILER_LENGTH = 1000
_IN_BACKGROUND = re.compile(
    rf"{_WRAPPER}(?:Command moved to background \(PID:|Command is running in background\. PID:"
    r"|Background process started with PID) (\w+)"
).match
_LISTED_EXIT = re.compile(r"(\d+)\] EXITED: `").match
_SUBAGENT_REPORT = re.compile(rf"{_WRAPPER}Subagent '[^\n]*' finished\.\nTermination Reason: (\w+)").match


def says_it_failed(tool: str, output: str) -> bool:
    if tool == SHELL:
        return _has_failing_trailer(output) or _STOPPED(output) is not None
    report = _SUBAGENT_REPORT(output)
    return report is not None and report[1] != "GOAL"


def _has_failing_trailer(output: str) -> bool:
    return ("\nExit Code: " in output or "\nSignal: " in output) and bool(_FAILING_TRAILER(output[-_TRAILER_LENGTH:]))


def ran_subagent(tool: str, output: str | None) -> bool:
    """A user's own agent is a tool of any name."""
    return tool in SUBAGENT_TOOLS or (output is not None and _SUBAGENT_REPORT(output) is not None)


def background_process(tool: str, output: str) -> str | None:
    found = _IN_BACKGROUND(output) if tool == SHELL else None
    return found[1] if found else None


def exited_processes(tool: str, output: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it succeeded."""
    if tool == "list_background_processes":
        for entry in f"\n{output}".split("\n- [PID "):
            if found := _LISTED_EXIT(entry):
                yield found[1], entry.rpartition("`")[2].partition("\n")[0] == " (Exit Code: 0)"


def chosen_labels(output: Any) -> list[str]:
    """The person's answers to `ask_user`."""
    answers = dig(decoded(output), "answers")
    return [label for label in answers.values() if label and type(label) is str] if type(answers) is dict else []


def answer(run: Recorder, launched: LaunchedCalls, at: Origin, call: Call, output: str | None, ok: bool | None) -> None:
    """`ok` is what the status says."""
    if output:
        if says_it_failed(call.tool, output):
            ok = False
        elif ok is not False and (pid := background_process(call.tool, output)):
            launched.add(at, pid, call, output)
            return
        for pid, succeeded in exited_processes(call.tool, output):
            launched.end(at, pid, succeeded)
    run.result(at, call, output, ok)
