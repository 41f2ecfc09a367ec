"""Tells what a person typed or chose from what Claude Code put in the user's place."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.messages.content import text_of

INTERRUPT = "[Request interrupted by user"
_INJECTED = (
    *(INTERRUPT, "<local-command-", "<task-notification>", "<bash-stdout>", "<bash-stderr>"),
    *("<teammate-message", "<user-prompt-submit-hook>", "Stop hook feedback:"),
)
_ANSWERED = "User has answered your question"
_LABEL = re.compile(r'"="(.*?)"(?=, "|\.(?: |$))', re.DOTALL)


def is_notification(record: dict[str, Any]) -> bool:
    return bool(dig(record, "origin", "kind") == "task-notification")


def is_injected(record: dict[str, Any], text: str) -> bool:
    if record.get("isMeta") or record.get("isCompactSummary") or record.get("isSynthetic"):
        return True
    if "origin" in record and dig(record, "origin", "kind") not in (None, "human"):
        return True
    return text.lstrip().startswith(_INJECTED)


def chosen_labels(output: Any, detail: Any) -> str:
    """What the user picked in an AskUserQuestion. The questions are left out: they are the model's words."""
    if type(answers := dig(detail, "answers")) is dict:
        return "\n".join(map(text_of, answers.values()))
    return "\n".join(_LABEL.findall(output)) if type(output) is str and output.startswith(_ANSWERED) else ""
