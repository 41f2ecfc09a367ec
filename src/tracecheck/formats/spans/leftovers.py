"""Keeps what the spans of a trace left unread, and puts it to the one test once their steps are known."""

from dataclasses import dataclass
from math import inf
from typing import Any

from tracecheck._util.values import compact, decoded, other_keys
from tracecheck.formats.messages.parts import Answer
from tracecheck.formats.spans.repeats import Repeats, names_a_call
from tracecheck.formats.spans.span import Sort, Span
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import Sighting, nodes_of, sightings

_HARMLESS_KEPT = 2_000
_LONGEST_HARMLESS = 20_000
_STATE_DEPTH = 4
_NOTHING_READ = Repeats([], ())
_harmless: set[str] = set()


@dataclass(slots=True)
class _Piece:
    at: Origin
    sort: Sort
    fields: dict[str, Any]
    # For a message: when a wrapper was first given it.
    given_at: float = inf


class Leftovers:
    """A state's messages recur in every wrapper, so each is kept and tested once."""

    def __init__(self) -> None:
        self._pieces: dict[tuple[bool, str], _Piece] = {}
        # What the wrapper that started first was given.
        self.first_input: dict[str, Any] = {}
        self._first_start = inf

    def take_from(self, span: Span) -> None:
        for sort, fields in span.leftovers:
            if sort in ("given", "copy"):
                given_at = span.start if sort == "given" and span.start else inf
                if given_at < self._first_start:
                    self.first_input, self._first_start = fields, given_at
                rest = {}
                for key, value in fields.items():
                    messages: list[Any] = []
                    rest[key] = _without_messages(decoded(value), messages, _STATE_DEPTH)
                    for message in messages:
                        piece = self._add(span.at, "copy", {key: [message]}, message)
                        piece.given_at = min(piece.given_at, given_at)
                self._add(span.at, "copy", rest, rest)
            else:
                self._add(span.at, sort, fields, fields)
        span.leftovers = ()

    def take_over(self, other: "Leftovers") -> None:
        for key, piece in other._pieces.items():
            self._pieces.setdefault(key, piece)

    def tell(self, run: Recorder, steps: list[Span], earlier: list[Answer]) -> None:
        if not self._pieces:
            return
        repeats = Repeats(steps, earlier)
        first_step = min((step.start for step in steps), default=0)
        for piece in self._pieces.values():
            if piece.given_at <= first_step:
                repeats.recall(piece.at, *next(iter(piece.fields.values())))
        suspects = []
        for piece in self._pieces.values():
            fields = other_keys(piece.fields, run.file.options.ignore_types)
            if piece.sort == "type":
                for name, value in fields.items():
                    run.unread(piece.at, name, repeats.without(value, keeps_text=True), repeats.content)
            elif _shows(piece.sort, rest := repeats.without(fields, keeps_text=piece.sort != "copy")):
                suspects.append((piece, fields, rest))
            elif piece.sort == "keys":
                for key, value in fields.items():
                    run.unread_key(piece.at, key, repeats.without(value, keeps_text=True, key=key))
        if suspects and sightings([rest for _, _, rest in suspects], repeats.content):
            _tell_first_of_each_sort(run, suspects, repeats)

    def tell_without_run(self, file: TraceFile, name: Any) -> bool:
        """Whether they hold a step, which is then an error."""
        for piece in self._pieces.values():
            rest = _NOTHING_READ.without(piece.fields, keeps_text=True)
            if sightings(rest):
                file.unread(piece.at, next(iter(piece.fields)) if piece.sort == "type" else name, rest)
                return True
        return False

    def _add(self, at: Origin, sort: Sort, fields: dict[str, Any], identity: Any) -> _Piece:
        key = (sort == "copy", compact(identity))
        if key not in self._pieces:
            self._pieces[key] = _Piece(at, sort, fields)
        return self._pieces[key]


def tell_envelope(file: TraceFile, at: Origin, fields: dict[str, Any]) -> None:
    """For the other keys of what holds the spans of many traces. There is no one run to blame."""
    for key, value in fields.items():
        if value and not is_harmless({key: value}):
            file.unread(at, key, _NOTHING_READ.without({key: value}, keeps_text=True))


def is_harmless(fields: dict[str, Any]) -> bool:
    """For what recurs unchanged, such as a description of the process."""
    text = compact(fields)
    if text not in _harmless:
        if sightings(_NOTHING_READ.without(fields, keeps_text=True)):
            return False
        if len(_harmless) >= _HARMLESS_KEPT:
            _harmless.clear()
        if len(text) <= _LONGEST_HARMLESS:
            _harmless.add(text)
    return True


def _tell_first_of_each_sort(run: Recorder, suspects: list[tuple[_Piece, dict[str, Any], Any]], known: Repeats) -> None:
    told: set[Sighting] = set()
    for piece, fields, rest in suspects:
        if told.issuperset(_shows(piece.sort, rest)) or not (found := _shows(piece.sort, rest, known.content)):
            continue
        told.update(found)
        keeps_text = piece.sort != "copy"
        alone = (key for key in fields if _shows(piece.sort, known.without({key: fields[key]}, keeps_text=keeps_text)))
        telling = (
            key for key in fields if not _shows(piece.sort, known.without(other_keys(fields, (key,)), keeps_text=True))
        )
        key = next(alone, None) or next(telling, None) or next(iter(fields))
        run.unread_key(piece.at, key, rest, known.content)


def _shows(sort: Sort, rest: Any, read: Any = None) -> list[Sighting]:
    found = sightings(rest, read) if rest else []
    if sort != "copy":
        return found
    return [one for one in found if one == "a call" or (one == "a result" and any(map(names_a_call, nodes_of(rest))))]


def _without_messages(value: Any, messages: list[Any], depth: int) -> Any:
    if type(value) is list and all(type(item) is dict for item in value):
        messages += value
        return None
    if type(value) is not dict or not depth:
        return value
    return {
        key: _without_messages(item, messages, depth - 1) if type(item) is dict or key.endswith("messages") else item
        for key, item in value.items()
    }
