"""A run held as whole lists, and the logic of true, false and unknown (None)."""

import json
from dataclasses import dataclass

NEVER = float("inf")
# How a launched call may end: whether it succeeds, and whether that is at once or only as the run closes.
ENDINGS = [(False, False), (True, False), (True, True)]
NOT_STEPS = ("todos", "compaction")


def all_of(truths):
    truths = list(truths)
    return False if False in truths else None if None in truths else True


def any_of(truths):
    return negated(all_of(map(negated, truths)))


def negated(truth):
    return None if truth is None else not truth


def decoded(output):
    try:
        return json.loads(output)
    except (TypeError, ValueError):
        return output


@dataclass
class Message:
    line: int
    text: str
    tokens: int | None


@dataclass
class Call:
    line: int
    tool: str
    args: dict | None
    id: str | None
    ok: bool = False
    output: object = None
    result_line: float = NEVER

    @property
    def answered(self):
        return self.result_line != NEVER

    @property
    def took_effect(self):
        """A call with no result has failed, but it may have run."""
        return self.ok if self.answered else None


class WholeRun:
    def __init__(self, events, endings=()):
        """`endings` has one of ENDINGS for each call that was only launched."""
        endings = iter(endings)
        self.events = events
        self.meta = events[0]["meta"]
        self.gaps = set(events[0]["unknown"])
        self.ended = events[-1]["type"] == "end"
        self.last_line = max(line for line, event in enumerate(events, 1) if event["type"] not in NOT_STEPS)
        self.system, self.users, self.turns = map(self._messages, ("system", "user", "model"))
        self.calls = []
        for line, event in enumerate(events, 1):
            if event["type"] == "tool_call":
                self.calls.append(Call(line, event["tool"], event["args"], event.get("id")))
            if "ok" in event or "running" in event:
                call = self.calls[-1] if event["type"] == "tool_call" else self._oldest_open_call(event["id"])
                call.ok, call.result_line = event.get("ok"), line
                if "running" in event:
                    call.ok, at_once = next(endings)
                    call.result_line = call.line + 0.5 if at_once else len(events) + line
                call.output = decoded(event.get("output", None if self.hides("tool_outputs") else ""))

    def _messages(self, kind):
        return [
            Message(line, event["text"], event.get("input_tokens") and event["input_tokens"] + event["output_tokens"])
            for line, event in enumerate(self.events, 1)
            if event["type"] == kind
        ]

    def _oldest_open_call(self, call_id):
        return next(call for call in self.calls if not call.answered and call_id in (None, call.id))

    def hides(self, *gaps):
        return not self.gaps.isdisjoint(gaps)

    @property
    def final_turn(self):
        """The last model turn, if no call follows it."""
        if self.turns and not any(call.line > self.turns[-1].line for call in self.calls):
            return self.turns[-1]
        return None

    @property
    def final_text(self):
        """None where it is empty in a run that may hide it."""
        text = self.final_turn.text if self.final_turn else ""
        return None if not text and self.hides("model_text", "model_calls") else text
