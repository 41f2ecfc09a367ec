"""What a trace may fail to show. A rule that needs such a thing abstains."""

from typing import Literal

Aspect = Literal[
    "model_calls", "tool_calls", "user", "model_text", "tool_outputs", "compactions", "end_marker", "subagents"
]

# What was said and done. The native format and custom rules know these by name.
CONTENT: tuple[Aspect, ...] = ("model_calls", "tool_calls", "user", "model_text", "tool_outputs")
# What a format can declare that it records. Whether a run has an end marker shows only when it closes.
RECORDABLE: tuple[Aspect, ...] = (*CONTENT, "compactions")
EVERYTHING = frozenset(RECORDABLE)
CALLS: frozenset[Aspect] = frozenset({"tool_calls"})
NOTHING: frozenset[Aspect] = frozenset()

NOUNS: dict[Aspect, str] = {
    "model_calls": "model turns",
    "tool_calls": "tool calls",
    "user": "user messages",
    "model_text": "model text",
    "tool_outputs": "tool outputs",
    "compactions": "compactions",
    "end_marker": "end marker",
    "subagents": "tool calls",
}
