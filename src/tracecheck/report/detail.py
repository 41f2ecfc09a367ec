"""A run with findings, step by step: bounded in size, free of secrets, and ready to be shown."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tracecheck._util.text import Quoter, printable
from tracecheck._util.values import compact, decoded
from tracecheck.report.report import Finding
from tracecheck.trace.events import Call, Turn
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event, Kind

MAX_DETAILED_RUNS = 200
MAX_HELD_EVENTS = 20_000
MAX_FINDINGS = 40
MAX_STEPS = 100
MAX_BARS = 80
MARKED_LENGTH = 4000
UNMARKED_LENGTH = 500
_LINE_BREAK = re.compile(r"\r?\n")


@dataclass(frozen=True, slots=True)
class Step:
    """`number` counts from 1 over the whole run, so a jump in it shows what was left out."""

    number: int
    kind: Kind
    line: int
    pointer: str
    tool: str
    text: str
    note: str
    failed: bool
    # A finding points at this step, or at its call or result.
    marked: bool


@dataclass(frozen=True, slots=True)
class PlacedFinding:
    """A finding, the numbers of the steps at its place, and those of the steps at its related places."""

    finding: Finding
    steps: tuple[int, ...] = ()
    related_steps: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one model turn, or of several in a row in a long run. None is unknown."""

    first_turn: int
    turns: int
    input_tokens: int | None
    output_tokens: int | None
    offends: bool


@dataclass(frozen=True, slots=True)
class RunDetail:
    """`held_steps` is how many steps there were to choose from: all of the run's, unless it `stops_short`."""

    file: str
    run: str
    line: int
    last_line: int
    pointer: str
    blocking: bool
    findings: tuple[PlacedFinding, ...]
    finding_count: int
    steps: tuple[Step, ...]
    held_steps: int
    stops_short: bool
    usage: tuple[Usage, ...]
    ended: bool
    model_calls: int | None
    tool_calls: int
    failed_calls: int
    tokens: tuple[int | None, int | None]
    hidden: tuple[str, ...]


def detail_of(run: Run, events: list[Event], findings: list[Finding]) -> RunDetail:
    """Call it as the run closes. `events` may stop short at MAX_HELD_EVENTS."""
    numbers: dict[tuple[int, str], list[int]] = {}
    for number, event in enumerate(events, 1):
        here = numbers.setdefault((event.line, event.pointer), [])
        if here and _is_blank_turn(events[here[-1] - 1]):  # it is only the wrapper of the call that shares its place
            here.pop()
        here.append(number)
    placed = tuple(
        PlacedFinding(
            finding,
            _steps_at(numbers, finding.line, finding.pointer),
            tuple(chain.from_iterable(_steps_at(numbers, other.line, other.pointer) for other in finding.related)),
        )
        for finding in _most_telling(findings)
    )
    offending = [number for one in placed for number in one.steps]
    marked = _with_partners(events, [*offending, *(number for one in placed for number in one.related_steps)])
    return RunDetail(
        file=findings[0].file if findings else run.trace.file,
        run=run.label,
        line=run.line,
        last_line=max([run.last_line, *(finding.line for finding in findings)]),
        pointer=run.pointer,
        blocking=any(finding.blocking for finding in findings),
        findings=placed,
        finding_count=len(findings),
        steps=tuple(
            _step(run, number, events[number - 1], marked=number in marked) for number in _windows(marked, len(events))
        ),
        held_steps=len(events),
        stops_short=len(events) >= MAX_HELD_EVENTS,
        usage=_usage(events, offending),
        ended=run.ended,
        model_calls=run.model_calls if run.shows_model_calls else None,
        tool_calls=run.tool_calls,
        failed_calls=run.failed_calls,
        tokens=run.tokens,
        hidden=tuple(f"{gap.replace('_', ' ')}: {reason}" for gap, reason in run.unknown.items()),
    )


def _most_telling(findings: list[Finding]) -> list[Finding]:
    """Rules take turns, so that a noisy one cannot crowd out the others."""
    seen: dict[str, int] = {}
    ranks = []
    for index, finding in enumerate(findings):
        seen[finding.id] = seen.get(finding.id, 0) + 1
        ranks.append((seen[finding.id], not finding.blocking, index))
    return [findings[index] for index in sorted(rank[-1] for rank in sorted(ranks)[:MAX_FINDINGS])]


def _is_blank_turn(event: Event) -> bool:
    turn = event.data
    return isinstance(turn, Turn) and not (turn.text or turn.input_tokens or turn.output_tokens)


def _steps_at(numbers: dict[tuple[int, str], list[int]], line: int, pointer: str) -> tuple[int, ...]:
    """The steps at this place, or else at the nearest one that contains it."""
    while pointer and (line, pointer) not in numbers:
        pointer = pointer.rpartition("/")[0]
    return tuple(numbers.get((line, pointer), ()))


def _with_partners(events: list[Event], numbers: list[int]) -> list[int]:
    """A call and its result are read together, however far apart they are."""
    calls = {id(events[number - 1].data) for number in numbers if isinstance(events[number - 1].data, Call)}
    partners = (number for number, event in enumerate(events, 1) if id(event.data) in calls)
    return list(dict.fromkeys(chain(numbers, partners)))[:MAX_STEPS]


def _windows(marked: list[int], total: int) -> list[int]:
    """Windows grow around the marked steps and both ends of the run until they hold MAX_STEPS."""
    if total <= MAX_STEPS:
        return list(range(1, total + 1))
    centres = [*marked, 1, total]
    near = (centre + way * reach for reach in range(MAX_STEPS) for centre in centres for way in (-1, 1))
    return sorted(list(dict.fromkeys(number for number in near if 1 <= number <= total))[:MAX_STEPS])


def _step(run: Run, number: int, event: Event, *, marked: bool) -> Step:
    quote, data = run.trace.quote, event.data
    tool, note, failed = "", "", False
    if isinstance(data, Turn):
        counts = ((data.input_tokens, "in"), (data.output_tokens, "out"))
        usage = [f"{count:,} tokens {way}" for count, way in counts if count is not None]
        content, note = data.text, ", ".join(["no text"] * (not data.text) + usage)
    elif isinstance(data, Call) and event.kind == "tool_call":
        tool, content = quote.text(data.tool), data.args
        notes = ((content is None, "arguments not recorded"), (not data.answered, "no result"))
        note = ", ".join(words for applies, words in notes if applies)
    elif isinstance(data, Call):
        tool, content, failed = quote.text(data.tool), data.output, not data.ok
        note = "output not recorded" if content is None else ""
    elif event.kind == "todos":
        content = "\n".join(f"{todo.status.replace('_', ' ')}: {quote.redact(todo.text)}" for todo in data)
        note = f"{sum(todo.status == 'completed' for todo in data)} of {len(data)} completed"
    else:
        content = data
    line = run.trace.find_line(event.line, event.pointer)
    text = _shown(quote, content, MARKED_LENGTH if marked else UNMARKED_LENGTH)
    return Step(number, event.kind, line, event.pointer, tool, text, note, failed, marked)


def _shown(quote: Quoter, content: Any, length: int) -> str:
    """Redacted whole before it is cut or split, since a secret may span lines. A long text keeps both its ends."""
    if content is None:
        return ""
    safe = decoded(quote.redact(content))
    if isinstance(safe, dict) and safe:
        text = "\n".join(f"{key}: {_plain(value)}" for key, value in safe.items())
    else:
        text = _plain(safe)
    if len(text) > length + 100:
        head, tail = text[: length * 3 // 4], text[-(length // 4) :]
        text = f"{head}\n… {len(text) - len(head) - len(tail):,} characters left out …\n{tail}"
    return "\n".join(printable(line.expandtabs(4)) for line in _LINE_BREAK.split(text.rstrip("\r\n")))


def _plain(value: Any) -> str:
    return str(value) if isinstance(value, str) else compact(value)


def _usage(events: list[Event], offending: list[int]) -> tuple[Usage, ...]:
    starts = [number for number, event in enumerate(events, 1) if isinstance(event.data, Turn)]
    turns: list[Turn] = [events[number - 1].data for number in starts]
    if all(turn.input_tokens is None and turn.output_tokens is None for turn in turns):
        return ()
    size = -(-len(turns) // MAX_BARS)
    offending_bars = {(bisect_right(starts, number) - 1) // size for number in offending}
    groups = [turns[first : first + size] for first in range(0, len(turns), size)]
    return tuple(
        Usage(
            bar * size + 1,
            len(group),
            _total(turn.input_tokens for turn in group),
            _total(turn.output_tokens for turn in group),
            bar in offending_bars,
        )
        for bar, group in enumerate(groups)
    )


def _total(counts: Iterable[int | None]) -> int | None:
    total = 0
    for count in counts:
        if count is None:
            return None
        total += count
    return total
