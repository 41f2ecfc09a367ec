"""Why a rule abstained, in words that all abstains of that cause share, and what would settle it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from tracecheck.report.findings import Cause
from tracecheck.trace.events import Gap
from tracecheck.trace.gaps import CONTENT, Aspect

_FOR_GAPS: dict[Aspect, str] = {
    "model_calls": "Record every model response, or check a fuller log of the run.",
    "tool_calls": "Record every tool call, or check a fuller log of the run.",
    "user": "Record the user's messages, or check a log that holds them, such as the agent's saved session.",
    "model_text": "Record the text of the model's replies.",
    "tool_outputs": "Record what each tool returned.",
    "compactions": "Check a log that records compactions, such as the agent's saved session.",
    "end_marker": "Record the end of the run.",
    "subagents": "Record the subagent's steps in the same trace.",
}
_FOR_UNREAD = "Convert that part to a supported shape; [input] ignore_types skips a record type that does not matter."
# By the words that stand in the reason of an `Unknown`. The first that fits is taken.
_FOR_UNKNOWNS = {
    "arguments were not recorded": "Record the arguments of each call; in a span export, turn on content capture.",
    "output was not recorded": _FOR_GAPS["tool_outputs"],
    "arguments are not valid JSON": "Record the arguments whole, as JSON. args_match can search their raw text.",
    "the run's cwd is not known": 'Record the working directory as "cwd" in the run\'s metadata.',
    "the trace does not say which folder ~ is": "Have the agent write such paths in full.",
    "it has no result, but may have run": "Record the result of every call.",
    "it was only launched": "Record how the call ended, or have the agent wait for it.",
    "usage is not recorded for every turn": "Record the input and output tokens of each turn, or the run's totals.",
    "the last model turn has no input tokens": "Record the input tokens of each turn.",
    "the last model turn names no model": "Record the model's name with each turn.",
    "it has calls but no model turn": _FOR_GAPS["model_calls"],
    "JSON that was cut off": "Record each output whole.",
    "the run shows no model turn": _FOR_GAPS["model_calls"],
    "the run does not show its model turns": _FOR_GAPS["model_calls"],
    'has no [models."NAME"] table': "Add that table to the rule file.",
    "the [models] table of the run's model gives no": "Add that key to the table.",
    "the status of the call is not": "Have the agent run that command alone, or last, or with set -o pipefail.",
    "the trace does not show all the text": "Read these changes in the diff.",
    "there is no such key": "If the key may be absent, write x.get('key', default), or test 'key' in x first.",
    "no earlier result gave that key": "If the agent must look it up first, make that part of the check: KEY in TABLE.",
    "its command ": "Read these commands yourself, or have the agent write them out plainly.",
}


def cause_of_gaps(gaps: Sequence[Gap]) -> Cause:
    """They have one reason."""
    return Cause(gaps[0].reason, " ".join(dict.fromkeys(map(_remedy_for, gaps))))


def _remedy_for(gap: Gap) -> str:
    was_unread = gap.is_located and gap.aspect in CONTENT
    return gap.remedy or (_FOR_UNREAD if was_unread else _FOR_GAPS[gap.aspect])


def gaps_named_in(message: str, gaps: Iterable[Gap]) -> list[Gap]:
    """A rule that abstains over a gap quotes the gap's reason, which may be that of others too."""
    named = [gap for gap in gaps if gap.reason in message]
    return [gap for gap in named if gap.reason == named[0].reason]


@lru_cache(maxsize=256)
def cause_named_in(message: str) -> Cause:
    """A reason comes last in its message, after what is particular to the place."""
    for words, remedy in _FOR_UNKNOWNS.items():
        if (at := message.rfind(words)) >= 0:
            starts = (found + len(mark) for mark in (": ", "; but ") if (found := message.rfind(mark, 0, at)) >= 0)
            reason = message[max(starts, default=0) :].rpartition("is in doubt, since ")[2]
            return Cause(reason.removeprefix("its ") if words.startswith("arguments") else reason, remedy)
    return Cause(message, "")
