"""Finds an item's own turn in a run that also holds its earlier ones, which are not checked."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import structs

from tracecheck.suites.suite import Item
from tracecheck.trace.events import Call, Event, Gap, Message, Metadata, Result, Todos, Totals, Turn, WorkingFolder
from tracecheck.trace.timeline import Timeline


def stops_in_earlier_turn(item: Item, timeline: Timeline) -> bool:
    return bool(item.before and _turns_of_user(timeline)) and own_message(item, timeline) is None


def own_message(item: Item, timeline: Timeline) -> Message | None:
    """The message after the item's earlier turns. Texts settle it where the run holds more or fewer than those."""
    said = _turns_of_user(timeline)
    own, earlier = item.turn.get("text"), [turn.get("text") for turn in item.before]
    texts, count = [message.text for message in said], len(earlier)
    for index in range(count, len(said)):
        if texts[index - count : index + 1] == [*earlier, own]:
            return said[index]
    if len(said) > count and (own in earlier or own not in texts[:count]):
        return said[count]
    return next((message for message in said if message.text == own), None) or next(
        (message for message in said if message.text not in earlier and texts[-1] not in earlier), None
    )


def as_own_run(events: list[Event], start: int) -> Iterator[Event]:
    """The events from `start` on, numbered afresh, with what still stands from before."""
    for event in events[:start]:
        if isinstance(event, Todos | Gap | Metadata | WorkingFolder) or (
            type(event) is Message and event.role == "system"
        ):
            yield event
    earlier_calls = sum(isinstance(event, Call) for event in events[:start])
    renumbered: dict[Call, Call] = {}
    for event in events[start:]:
        if isinstance(event, Call):
            renumbered[event] = structs.replace(event, index=event.index - earlier_calls)
            yield renumbered[event]
        elif isinstance(event, Result):
            if event.call in renumbered:
                yield structs.replace(event, call=renumbered[event.call])
        elif isinstance(event, Turn):
            yield structs.replace(event, calls_before=event.calls_before - earlier_calls)
        elif not isinstance(event, Totals):
            yield event


def _turns_of_user(timeline: Timeline) -> list[Message]:
    """An answer by button opens no turn, nor does text that rides along with a tool result."""
    steps = timeline.steps
    launches = {result.place for result in timeline.run.unfinished}
    return [
        step
        for before, step in pairwise([None, *steps])
        if isinstance(step, Message)
        and step.role == "user"
        and not step.by_button
        and not (isinstance(before, Result) and before.at == step.at)
        and not (isinstance(before, Call | Result) and step.place in launches)
    ]
