"""The calls with which an agent hands back to the user."""

import re

from tracecheck.trace.events import Call
from tracecheck.trace.outcome import CLOSING_TOOLS

ASKING_TOOLS = frozenset({"ExitPlanMode", "AskUserQuestion", "request_user_input", "ask_user"})
# Where a closing tool takes its words to the user: OpenHands' `finish`, smolagents' `final_answer`, `done`.
_CLOSING_WORDS = ("message", "answer", "text", "result", "response")
# mini-swe-agent submits when a command prints this.
_SUBMITS = re.compile(
    r"""\b(?:echo|printf) ["']?(?:COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT)"""
).search


def closes(call: Call) -> bool:
    if call.tool == "bash" and type(args := call.args) is dict and type(command := args.get("command")) is str:
        return "_FINAL_OUTPUT" in command and _SUBMITS(command) is not None
    return call.tool in CLOSING_TOOLS


def closing_words(call: Call) -> str:
    args = call.args if type(call.args) is dict else {}
    return "\n\n".join(words for key in _CLOSING_WORDS if type(words := args.get(key)) is str)
