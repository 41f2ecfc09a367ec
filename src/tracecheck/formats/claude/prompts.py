"""Tells what a person typed from what Claude Code put in the user's place."""

import re
from typing import Any

INTERRUPT = "[Request interrupted by user"
_INJECTED = (INTERRUPT, "<local-command-", "<task-notification>", "<bash-stdout>", "<bash-stderr>")
_WRAPPER = re.compile(r"<(ide_\w{1,40}|system-reminder)>")


def is_notification(record: dict[str, Any]) -> bool:
    origin = record.get("origin")
    return type(origin) is dict and origin.get("kind") == "task-notification"


def is_injected(record: dict[str, Any], text: str) -> bool:
    if record.get("isMeta") or record.get("isCompactSummary") or record.get("isSynthetic"):
        return True
    return ("origin" in record and is_notification(record)) or text.lstrip().startswith(_INJECTED)


def split_context(text: str) -> tuple[str, str]:
    """The context that an editor or the harness wrapped in tags, and the rest."""
    context, typed = [], []
    at = 0
    while opening := _WRAPPER.search(text, at):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break
        typed.append(text[at : opening.start()])
        at = end + len(closing)
        context.append(text[opening.start() : at])
    if not context:
        return "", text
    return "\n".join(context), "".join([*typed, text[at:]]).strip()
