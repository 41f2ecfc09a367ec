"""Pairs the calls that models asked for with their tool spans, and with the results that later prompts show."""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracecheck._util.values import compact, decoded, same_json
from tracecheck.formats.messages.heard import Said
from tracecheck.formats.messages.parts import Answer, Request
from tracecheck.formats.spans.history import Additions
from tracecheck.formats.spans.span import Span, opening_of


@dataclass(slots=True, eq=False)
class Asked:
    request: Request
    by: Span
    span: Span | None = None
    answer: Answer | None = None
    is_hosted: bool = False


class Pairs(NamedTuple):
    """Results that answer no call are from before the trace (`earlier`), or from within it (`strays`)."""

    asked: list[Asked]
    earlier: list[Answer]
    strays: list[tuple[Span, Answer]]


def pair(steps: list[Span], given: dict[str, Any]) -> Pairs:
    """`given` is the input of the trace as a whole, if it was recorded."""
    asked = [Asked(request, step) for step in steps if step.kind == "model" for request in step.requests]
    pairs = Pairs(asked, [], [])
    if asked:
        _find_spans(asked, steps)
    if unpaired := _find_answers(asked, steps):
        ids = {step.call_id for step in steps} | {item.request.id for item in asked}
        openers = _openers(steps)
        for step, answer in unpaired:
            if answer.id is not None and answer.id in ids:
                continue
            if step.span_id in openers and not _came_since(given, step, answer):
                pairs.earlier.append(answer)
            else:
                pairs.strays.append((step, answer))
    return pairs


def is_handoff(tool: Any) -> bool:
    return str(tool).startswith(("transfer_to_", "transfer_back_to_", "handoff"))


def arguments(span: Span, request: Request | None) -> Any:
    """A tool span often has an envelope, a bare value or a repr. The request then has the real arguments."""
    if request is None or request.args is None:
        return span.args
    ran, wanted = decoded(span.args), decoded(request.args)
    if type(ran) is not dict or type(wanted) is not dict or not wanted:
        return wanted
    if wanted.keys() <= ran.keys():
        return ran
    return wanted | {key: value for key, value in ran.items() if key in wanted and type(value) is type(wanted[key])}


def ran_otherwise(span: Span, request: Request) -> bool:
    """Whether the span's bare input differs from the one argument that was asked for."""
    ran, wanted = decoded(span.args), decoded(request.args)
    if type(ran) is dict and ran.keys() == {"input"} and not (type(wanted) is dict and "input" in wanted):
        ran = ran["input"]
    if type(ran) is not str or ran.lstrip().startswith(("{", "[", "(")) or type(wanted) is not dict or len(wanted) != 1:
        return False
    (value,) = wanted.values()
    return type(value) is str and value not in ran and ran not in value and "REDACTED" not in ran.upper()


def _came_since(given: dict[str, Any], opener: Span, answer: Answer) -> bool:
    """A result after the last user message was made within this trace, unless the trace was given it."""
    if not given or answer.id is None or str(answer.id) in compact(given):
        return False
    for item in reversed(opener.prompt):
        if item is answer or (type(item) is Said and item.role == "user"):
            return item is answer
    return False


def _find_spans(asked: list[Asked], steps: list[Span]) -> None:
    """By id; else by name, among the requests of the latest turn that has any left."""
    span_ids = {step.call_id for step in steps if step.kind == "tool"} - {None}
    by_id: dict[Any, deque[Asked]] = {}
    by_name: dict[Any, list[list[Asked]]] = {}
    for item in asked:
        if item.request.id in span_ids:
            by_id.setdefault(item.request.id, deque()).append(item)
    upcoming = deque(item for item in asked if item.request.id not in span_ids)
    for step in steps:
        if step.kind != "tool":
            continue
        while upcoming and upcoming[0].by.start <= step.start:
            item = upcoming.popleft()
            turns = by_name.setdefault(item.request.tool, [])
            if not turns or turns[-1][0].by is not item.by:
                turns.append([])
            turns[-1].append(item)
        if by_id.get(step.call_id):
            by_id[step.call_id].popleft().span = step
        elif turns := by_name.get(step.tool, []):
            turn = turns[-1]
            alike = (item for item in turn[:50] if same_json(decoded(item.request.args), decoded(step.args)))
            item = next(alike, turn[0]) if len(turn) > 1 else turn[0]
            item.span = step
            turn.remove(item)
            if not turn:
                turns.pop()


def _openers(steps: list[Span]) -> set[str]:
    """The first model span of each conversation."""
    openers: dict[Said | None, str] = {}
    for step in steps:
        if step.prompt:
            openers.setdefault(opening_of(step.prompt), step.span_id)
    return set(openers.values())


def _find_answers(asked: list[Asked], steps: list[Span]) -> list[tuple[Span, Answer]]:
    """Gives back those that answer no request."""
    unpaired = []
    upcoming = deque(asked)
    waiting: dict[Any, deque[Asked]] = {}
    additions = Additions(Answer)
    for step in steps:
        for answer in additions.of(step.prompt) if step.prompt else ():
            queue = waiting.get(answer.id or answer.tool) or waiting.get(answer.tool) or waiting.get(None)
            while queue and queue[0].answer is not None:
                queue.popleft()
            if queue:
                queue.popleft().answer = answer
            else:
                unpaired.append((step, answer))
        while upcoming and upcoming[0].by is step:
            item = upcoming.popleft()
            item.answer = next((answer for answer in step.answers if answer.id == item.request.id), None)
            item.is_hosted = item.answer is not None
            for key in {item.request.id or None, item.request.tool}:
                waiting.setdefault(key, deque()).append(item)
    return unpaired
