"""The events that a reader makes of some records."""

from helpers import timelines
from tracecheck.trace.events import Message, Result


def run_of(records):
    return timelines(records)[0].run


def events(records, kind):
    return [event for event in timelines(records)[0].events if isinstance(event, kind)]


def outcomes(records):
    return [result.ok for result in sorted(events(records, Result), key=lambda result: result.call.index)]


def user_words(records):
    return [(message.text, message.by_button) for message in events(records, Message) if message.role == "user"]
