"""ATIF has no field for an outcome, but keeps the words in which each agent gave it."""

import re
from collections.abc import Iterator

from tracecheck._util.values import dig
from tracecheck.formats.claude.subagents import SPAWN_TOOLS
from tracecheck.formats.codex import tools as codex
from tracecheck.formats.codex.code_mode.calls import SCRIPT_TOOLS
from tracecheck.formats.codex.outputs import EXITED, read_output
from tracecheck.formats.codex.session import INJECTED as CODEX_INJECTED
from tracecheck.formats.gemini import tools as gemini
from tracecheck.formats.messages.spawning import spawns
from tracecheck.trace.events import Call
from tracecheck.trace.outcome import launched_task

_SUBAGENT_TOOLS = {"claude-code": SPAWN_TOOLS, "codex": codex.SUBAGENT_TOOLS, "gemini-cli": gemini.SUBAGENT_TOOLS}
_CLAUDE_INJECTED = re.compile(
    r"\s*(?:<(?:task-notification|local-command-\w+|teammate-message)[> ]|Stop hook feedback:"
    r"|This session is being continued from a previous|<system-reminder>(?:(?!</system-).)*</system-reminder>\s*\Z)",
    re.DOTALL,
).match
_CLAUDE_FAILURE = re.compile(
    r"^(?:\[error\] tool reported failure|\[exit_code\] -?[1-9]\d*|\[interrupted\] True)$", re.MULTILINE
).search
_CLAUDE_TASK_END = re.compile(
    r"(?:<\w+>[^<]*</\w+>\s*)*?<task_id>(\w+)</task_id>\s*(?:<task_type>\w+</task_type>\s*)?"
    r"<status>(completed|failed|killed)</status>(?:\s*<exit_code>(-?\d+))?"
).match


def is_injected(text: str) -> bool:
    """Converters file whatever had the role of the user under the source "user"."""
    return bool(CODEX_INJECTED(text) or _CLAUDE_INJECTED(text))


def starts_subagent(agent: str, call: Call) -> bool:
    return call.tool in _SUBAGENT_TOOLS.get(agent, ()) or spawns(call.tool, call.args)


def runs_script(agent: str, call: Call) -> bool:
    """Other agents have an `exec` that is a plain shell."""
    return call.tool in SCRIPT_TOOLS and ("codex" in agent or "tools." in str(dig(call.args, "input")))


def is_marked_failed(output: str) -> bool:
    """By the line that Harbor adds to a result of Claude Code's."""
    return ("\n[" in output or output[:1] == "[") and _CLAUDE_FAILURE(output) is not None


def says_it_failed(agent: str, tool: str, output: str) -> bool:
    return gemini.says_it_failed(tool, output) or ("codex" in agent and read_output(output)[1] is False)


def left_running(call: Call, output: str) -> str | None:
    """The name of the process, if the output says that the call only launched it."""
    if call.tool == "Bash":
        return launched_task(output)
    if call.tool in codex.POLLING_TOOLS:
        return None
    return gemini.background_process(call.tool, output) or read_output(output)[2] or None


def exited(call: Call, output: str) -> Iterator[tuple[str, bool]]:
    """The processes whose end this output reports, each with whether it succeeded."""
    if call.tool in codex.POLLING_TOOLS:
        _, ok, state = read_output(output)
        if state == EXITED:
            yield codex.polled_session(call), bool(ok)
    elif call.tool == "TaskOutput" and (found := _CLAUDE_TASK_END(output)):
        yield found[1], found[2] == "completed" and found[3] in (None, "0")
    else:
        yield from gemini.exited_processes(call.tool, output)


def chosen_labels(call: Call, output: str) -> list[str]:
    if call.tool == codex.QUESTION_TOOL:
        return codex.chosen_labels(output)
    return gemini.chosen_labels(output) if call.tool == gemini.QUESTION_TOOL else []
