"""The texts with which the main agent hands back: to the user, to a closing tool, or by stopping.

After a hand-off, or in a team, another agent has the last word, and that counts too.
"""

from typing import NamedTuple

from tracecheck.actions.closing import closes, closing_words
from tracecheck.formats.messages.spawning import spawns
from tracecheck.trace.events import Call, Event, Message, Turn
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.origin import Origin


class ClosingText(NamedTuple):
    """`turn` counts the turns of the conversation, each of which a user message opens."""

    at: Event
    # None if the turn shows no closing text.
    text: str | None
    calls_before: int
    turn: int
    # It is a possibility only, in a run that hides one of these.
    if_hidden: tuple[Aspect, ...] = ()


def _is_spoken(turn: Turn) -> bool:
    return bool(turn.text) and not turn.text.isspace()


class ClosingTexts:
    """Give it a run's steps. It adds each closing text to `found` once a later step shows it to be one."""

    def __init__(self, start: Origin) -> None:
        """`start` is the run's. It has an agent if the whole run is a subagent's."""
        self.found: list[ClosingText] = []
        self._agent, self._file = start.agent, start.file
        # Another agent's text, if no step has followed it.
        self._last_word: Turn | None = None
        self.turn = self._calls = 0
        self._text: Turn | None = None
        self._call_follows = self._has_spawned = False
        # Whether the latest step of the main agent is a text, or a closing call with one.
        self._ends_on_text = True

    def on_turn(self, turn: Turn) -> bool:
        """Whether its text may turn out to be a closing one."""
        self._last_word = None
        if turn.at.agent != self._agent:
            return self._on_others_turn(turn)
        if self._call_follows:
            self._text, self._call_follows = None, False
        elif self._text is not None and self._ends_on_text:
            self._hand_over(self._text, ("user",))
        self._ends_on_text = _is_spoken(turn)
        if self._ends_on_text:
            self._text = turn
        return self._ends_on_text

    def on_call(self, call: Call) -> None:
        self._calls, self._last_word = call.index + 1, None
        if call.at.agent != self._agent:
            return
        self._call_follows, self._ends_on_text = True, False
        self._has_spawned = self._has_spawned or spawns(call.tool, call.args)
        if not closes(call):
            return
        if self._text is not None:
            self._hand_over(self._text)
            self._text, self._ends_on_text = None, True
        if words := closing_words(call):
            self.found.append(ClosingText(call, words, call.index, self.turn))
            self._ends_on_text = True

    def on_message(self, message: Message) -> None:
        if message.role == "user" and not message.by_button and message.at.agent is None:
            self.end_turn(message)

    def end_turn(self, at: Event) -> None:
        if self._text is not None and not self._call_follows:
            self._hand_over(self._text)
        if self._last_word is not None:
            self._hand_over(self._last_word)
        elif not self._ends_on_text:
            self.found.append(ClosingText(at, None, self._calls, self.turn, ("model_text", "model_calls")))
        self._text, self._call_follows, self._ends_on_text = None, False, False
        self._last_word = None
        self.turn += 1

    def _on_others_turn(self, turn: Turn) -> bool:
        """A subagent that was spawned, or has a file of its own, answers only to its parent."""
        if self._has_spawned or turn.at.file != self._file or not _is_spoken(turn):
            return False
        if self._text is not None and not self._call_follows:
            self._hand_over(self._text)
            self._text = None
        self._last_word = turn
        return True

    def _hand_over(self, turn: Turn, if_hidden: tuple[Aspect, ...] = ()) -> None:
        self.found.append(ClosingText(turn, turn.text, turn.calls_before, self.turn, if_hidden))
