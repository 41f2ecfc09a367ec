"""What every reader has in common."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from importlib import import_module
from typing import Any, NamedTuple

from tracecheck._util.values import compact, kind_of
from tracecheck.inputs import limits
from tracecheck.inputs.documents import Record
from tracecheck.trace.events import MalformedError
from tracecheck.trace.file import Trace

# What a record of the wrong shape raises when it is taken apart. Testing each value first would cost more than parsing.
SHAPE_ERRORS = (MalformedError, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Match(IntEnum):
    """How well one record fits a format. Detection reads on until some format is SURE."""

    NO = 0
    MAYBE = 1
    SURE = 2


class Reader:
    """Turns the records of one file into runs and their events."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def feed(self, records: Iterable[Record]) -> None:
        read = self.read
        for line, pointer, record in records:
            try:
                read(line, pointer, record)
            except SHAPE_ERRORS as error:
                self.reject(line, record, error)

    def read(self, line: int, pointer: str, record: Any) -> None:
        """Take in one record. Raise MalformedError to say what is wrong with it."""
        raise NotImplementedError

    def flush(self) -> None:
        """Push the events that are held back in case their response goes on. A live check cannot wait for that."""

    def finish(self) -> None:
        """Close the runs that are still open at the end of the file."""

    @staticmethod
    def ends_run(record: Any) -> bool:
        """Whether a file might be cut after this record, to be read by several processes."""
        return False

    def is_between_runs(self) -> bool:
        """Whether a new reader would make the same of the records that follow."""
        return False

    def reject(self, line: int, record: Any, error: Exception, pointer: str = "") -> None:
        if isinstance(error, MalformedError):
            cause = str(error)
        elif isinstance(error, RecursionError):
            cause = limits.TOO_DEEP
        elif not isinstance(record, dict):
            cause = f"expected a JSON object, but found {kind_of(record)}"
        elif isinstance(error, KeyError):
            cause = f"this {self.trace.input_format} record lacks the key {self.trace.quote.value(str(error.args[0]))}"
        else:
            cause = f"this {self.trace.input_format} record has a value of the wrong type"
        self.trace.error(line, f"{cause} (at {pointer})" if pointer else cause)


class Format(NamedTuple):
    """A reader, as "module:Class" under this package, and the test that recognises one of its records."""

    reader: str
    recognises: Callable[[dict[str, Any]], Match]

    def load(self) -> type[Reader]:
        module, _, name = self.reader.partition(":")
        reader: type[Reader] = getattr(import_module(f"tracecheck.formats.{module}"), name)
        return reader


def sure(signs: Any) -> Match:
    return Match.SURE if signs else Match.NO


def text_of(content: Any) -> str:
    """The text of a message or a result: a string, null, or a list of parts."""
    if type(content) is str:
        return content
    if content is None:
        return ""
    if type(content) is list:
        return "\n".join(filter(None, map(_part_text, content)))
    return _part_text(content) if type(content) is dict else compact(content)


def _part_text(part: Any) -> str:
    if type(part) is not dict:
        return text_of(part)
    text = part.get("text", part.get("refusal"))
    if type(text) is str:
        return text
    return "" if "type" in part else compact(part)


def expect(value: Any, kind: type, key: str) -> None:
    """Refuse a value that is neither null nor of this type."""
    if value is not None and type(value) is not kind:
        raise MalformedError(f'"{key}" must be {kind_of(kind())}, but is {kind_of(value)}')
