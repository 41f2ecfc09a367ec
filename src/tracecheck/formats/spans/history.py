"""Each prompt of a trace repeats the one before it. This keeps that from being read again for every span."""

from operator import is_
from typing import Any, Generic, TypeVar

from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer
from tracecheck.formats.spans.content import message_list, prompt_of
from tracecheck.formats.spans.span import Prompt, Remark

KEPT_CHARACTERS = 4_000_000
Item = TypeVar("Item", bound=Said | Answer | Remark)


class Histories:
    """The latest prompt of each recent trace: its JSON text without the closing bracket, and what was read from it."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, Prompt]] = {}
        self._characters = 0

    def read(self, trace_id: str, recorded: Any) -> Prompt | None:
        """None if no messages are recorded. The result is shared with later prompts, so it must not be changed."""
        if type(recorded) is not str or not recorded.endswith("]"):
            messages = message_list(recorded)
            return prompt_of(messages) if messages else None
        start, known = self._latest.pop(trace_id, ("", []))
        self._characters -= len(start)
        if start and recorded.startswith(",", len(start)) and recorded.startswith(start):
            messages = message_list("[" + recorded[len(start) + 1 :])
        else:
            messages, known = message_list(recorded), []
        if not messages:
            return None
        prompt = known + prompt_of(messages)
        if self._characters > KEPT_CHARACTERS:
            self._latest.clear()
            self._characters = 0
        self._latest[trace_id] = (recorded[:-1], prompt)
        self._characters += len(recorded) - 1
        return prompt


class Additions(Generic[Item]):
    """Tells the messages, or the answers, that a prompt adds from those that earlier prompts showed."""

    def __init__(self, *kinds: type[Item]) -> None:
        self._kinds = kinds
        self._previous: Prompt = []
        self._in_previous: dict[Any, int] = {}
        self._most: dict[Any, int] = {}

    def of(self, prompt: Prompt) -> list[Item]:
        """An item is new if it occurs more often than in any earlier prompt."""
        repeated = len(self._previous)
        if repeated > len(prompt) or not all(map(is_, prompt, self._previous)):
            repeated, self._in_previous = 0, {}
        self._previous = prompt
        counts, most = self._in_previous, self._most
        additions: list[Item] = []
        for item in prompt[repeated:]:
            if isinstance(item, self._kinds):
                key = (item.id or item.tool) if isinstance(item, Answer) else item
                counts[key] = count = counts.get(key, 0) + 1
                if count > most.get(key, 0):
                    most[key] = count
                    additions.append(item)
        return additions
