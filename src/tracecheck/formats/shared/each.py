"""The items of a list inside a record, of which one that is malformed must not take the others with it."""

from collections.abc import Callable, Iterable
from typing import Any

from tracecheck.inputs.documents import Record
from tracecheck.trace.faults import FileFaults
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin


def read_each(file: FileFaults, items: Iterable[Record], read: Callable[[Origin, Any], None]) -> None:
    for at, item in items:
        try:
            read(at, item)
        except SHAPE_ERRORS as error:
            file.reject(at, item, error)
