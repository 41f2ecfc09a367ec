"""A run's steps as text that is safe to show."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from tracecheck._util.text import Quoter, as_duration, counted, printable
from tracecheck._util.values import compact, decoded
from tracecheck.actions.listing import actions_by_call, as_rows
from tracecheck.actions.vocabulary import Vocabulary
from tracecheck.engine.details.places import StepPlaces, call_of
from tracecheck.report.detail import MARKED_LENGTH, RunSteps, ShownStep, StepKind, Usage
from tracecheck.rules.hit import Hit
from tracecheck.trace.events import Call, Compaction, Message, Result, RunStep, Todos, Turn
from tracecheck.trace.timeline import Timeline

# Those of the outline.
MAX_STEPS = 100
MAX_BARS = 80
MAX_ACTIONS = 20
# In characters.
LONGEST_VALUE = 100_000
LONGEST_RUN = 2_000_000
_ACTION_LENGTH = 200
_SIZE_OF_A_BARE_STEP = 250
_FINDINGS_IN_OUTLINE = 40
_LINE_BREAK = re.compile(r"\r?\n")


def steps_of(
    places: StepPlaces, hits: Sequence[tuple[str, Hit]], quote: Quoter, vocabulary: Vocabulary
) -> tuple[RunSteps, int]:
    """All the steps, and about how many characters they take on a page. Each hit comes with its rule's id."""
    timeline, events, run = places.timeline, places.steps, places.timeline.run
    telling = _most_telling(hits)
    pointed_at = [*(places.of(hit) for hit in telling), *map(places.related_to, telling)]
    marked = _with_partners(events, list(chain.from_iterable(pointed_at)))
    outline, actions = _windows(marked, len(events)), actions_by_call(timeline, vocabulary)
    steps = [_with_text(ShownStep(0, "metadata", run.place.exact_line), run.meta, quote)] if run.meta else []
    for number, event in enumerate(events, 1):
        rows = as_rows(actions[event], event, run.cwd, quote, _ACTION_LENGTH) if isinstance(event, Call) else []
        if len(rows) > MAX_ACTIONS:
            rows[MAX_ACTIONS:] = [("", "", f"{counted(len(rows) - MAX_ACTIONS, 'more action')} left out")]
        step = _step(timeline, quote, number, event)
        steps.append(replace(step, actions=tuple(rows), marked=number in marked, in_outline=number in outline))
    longest = _fair_length([len(step.text) for step in steps])
    steps = [step.cut(max(longest, MARKED_LENGTH) if step.marked else longest) for step in steps]
    size = sum(_SIZE_OF_A_BARE_STEP + len(step.text) + sum(len(row[1]) for row in step.actions) for step in steps)
    return RunSteps(b"", len(events), timeline.stops_short, _usage(places, hits)).holding(steps), size


def _most_telling(hits: Sequence[tuple[str, Hit]]) -> list[Hit]:
    """Failures first. Rules take turns, so that a noisy one cannot crowd out the others."""
    seen: Counter[tuple[str, str]] = Counter()
    ranks = []
    for index, (rule_id, hit) in enumerate(hits):
        seen[rule_id, hit.verdict] += 1
        ranks.append((hit.verdict != "fail", seen[rule_id, hit.verdict], index))
    return [hits[rank[-1]][1] for rank in sorted(ranks)[:_FINDINGS_IN_OUTLINE]]


def _with_partners(events: list[RunStep], numbers: list[int]) -> list[int]:
    """A call and its result are read together, however far apart they are."""
    calls = {call_of(events[number - 1]) for number in numbers} - {None}
    partners = (number for number, event in enumerate(events, 1) if call_of(event) in calls)
    return list(dict.fromkeys(chain(numbers, partners)))[:MAX_STEPS]


def _windows(marked: list[int], total: int) -> set[int]:
    """Windows grow around the marked steps and both ends of the run until they hold MAX_STEPS."""
    if total <= MAX_STEPS:
        return set(range(1, total + 1))
    centres = [*marked, 1, total]
    near = (centre + way * reach for reach in range(MAX_STEPS) for centre in centres for way in (-1, 1))
    return set(list(dict.fromkeys(number for number in near if 1 <= number <= total))[:MAX_STEPS])


def _fair_length(lengths: list[int]) -> int:
    """The length to which the longest texts must be cut for all to fit in LONGEST_RUN."""
    room = LONGEST_RUN
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return share
        room -= length
    return LONGEST_RUN


def _step(timeline: Timeline, quote: Quoter, number: int, event: RunStep) -> ShownStep:
    kind: StepKind
    content: Any = None
    at, call = event.at, call_of(event)
    notes: list[str] = []
    match event:
        case Message():
            kind, content = event.role, event.text
        case Turn():
            kind, content = "model", event.text
            counts = ((event.input_tokens, "in"), (event.output_tokens, "out"))
            notes += [] if event.text else ["no text"]
            notes += (f"{count:,} tokens {way}" for count, way in counts if count is not None)
        case Call():
            kind, content = "call", event.args
            facts = ((content is None, "arguments not recorded"), (timeline.lacks_answer(event), "no result"))
            notes += (words for applies, words in facts if applies)
        case Result():
            kind, content = _outcome(event), event.output
            notes += ["outcome unknown"] if kind == "result" else ["output not recorded"] if content is None else []
            notes += [as_duration(seconds)] if (seconds := event.seconds) and seconds >= 1 else []
        case Todos():
            kind = "todos"
            content = "\n".join(f"{todo.status.replace('_', ' ')}: {quote.redact(todo.text)}" for todo in event.items)
            notes.append(event.progress)
        case Compaction():
            kind = "compact"
    step = ShownStep(
        number,
        kind,
        at.place.exact_line,
        printable(quote.redact(at.pointer)),
        tool="" if call is None else quote.text(call.tool),
        agent="" if at.agent is None else quote.text(at.agent),
        note=", ".join(notes),
        file="" if at.file == timeline.run.file else printable(at.file),
    )
    return _with_text(step, content, quote)


def _outcome(result: Result) -> StepKind:
    if isinstance(result.ok, bool):
        return "ok" if result.ok else "denied" if result.denied else "failed"
    return "result"


def _with_text(step: ShownStep, content: Any, quote: Quoter) -> ShownStep:
    """Redacted whole before it is cut or split, since a secret may span lines."""
    if content is None:
        return step
    safe = decoded(quote.redact(content))
    if isinstance(safe, dict) and safe:
        text = "\n".join(f"{key}: {_plain(value)}" for key, value in safe.items())
    else:
        text = _plain(safe)
    step = replace(step, text=text.rstrip("\r\n")).cut(LONGEST_VALUE)
    return replace(step, text="\n".join(printable(line.expandtabs(4)) for line in _LINE_BREAK.split(step.text)))


def _plain(value: Any) -> str:
    return str(value) if isinstance(value, str) else compact(value)


def _usage(places: StepPlaces, hits: Sequence[tuple[str, Hit]]) -> tuple[Usage, ...]:
    starts = [number for number, event in enumerate(places.steps, 1) if isinstance(event, Turn)]
    turns = [event for event in places.steps if isinstance(event, Turn)]
    if all(turn.input_tokens is None and turn.output_tokens is None for turn in turns):
        return ()
    size = -(-len(turns) // MAX_BARS)
    verdicts = {
        ((bisect_right(starts, number) - 1) // size, hit.verdict) for _, hit in hits for number in places.of(hit)
    }
    groups = [turns[first : first + size] for first in range(0, len(turns), size)]
    return tuple(
        Usage(
            bar * size + 1,
            len(group),
            _total(turn.input_tokens for turn in group),
            _total(turn.output_tokens for turn in group),
            (bar, "fail") in verdicts,
            (bar, "abstain") in verdicts,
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
