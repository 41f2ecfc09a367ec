"""A run as a timeline for people: one row a step."""

from tracecheck._util.text import counted, shorten
from tracecheck.output.common.page import Look, Page
from tracecheck.trace.events import Call, Turn
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event

_STYLES = {"system": "dim", "user": "bold blue", "model": "bold magenta", "call": "bold", "ok": "green"}
_LABEL_WIDTH = len("failed")
_WHOLE = 10**9


def render(run: Run, events: list[Event], look: Look) -> str:
    page = Page(look)
    find_line = run.trace.find_line
    page.line((f"{run.trace.file}:{run.line}", "cyan"), f"  run {run.label}  ", (run.trace.input_format, "dim"))
    lines = [str(find_line(event.line, event.pointer)) for event in events]
    if len(events) > 1 and len(set(lines)) == 1:  # the whole run is on one line, so the pointers tell more
        lines = [event.pointer or line for event, line in zip(events, lines, strict=True)]
    width = max(map(len, lines), default=0)
    room = max(look.width - width - _LABEL_WIDTH - 6, 20)
    previous: Event | None = None
    for event, line in zip(events, lines, strict=True):
        label, text, note = _describe(run, event, previous, _WHOLE if look.show_all else room + 1)
        if not look.show_all:
            text = shorten(text, max(room - len(note) - 3, 10))
        style = _STYLES.get(label, "bold red" if label == "failed" else "yellow")
        page.line(
            (line.rjust(width), "dim"),
            "  ",
            (label.ljust(_LABEL_WIDTH), style),
            "  ",
            text,
            ("  " * bool(text) + note, "dim"),
            indent=2,
        )
        previous = event
    page.paragraph(_summary(run), 2, style="bold")
    for gap, reason in run.unknown.items():
        page.paragraph(f"{gap.replace('_', ' ')}: {reason}", 2, label=("hidden", "yellow"))
    return page.text()


def _describe(run: Run, event: Event, previous: Event | None, length: int) -> tuple[str, str, str]:
    """A label, a text, and a note that is never cut."""
    quote = run.trace.quote

    def prose(text: str) -> str:
        return quote.text(" ".join(quote.redact(text).split()), length)

    data = event.data
    if isinstance(data, Turn):
        usage = [f"{count:,} {way}" for count, way in ((data.input_tokens, "in"), (data.output_tokens, "out")) if count]
        return "model", prose(data.text), f"({', '.join(usage)})" if usage else ""
    if isinstance(data, Call) and event.kind == "tool_call":
        args = "(arguments not recorded)" if data.args is None else quote.value(data.args, length=length)
        return "call", f"{quote.text(data.tool)} {args}", "" if data.answered else "(no result)"
    if isinstance(data, Call):
        output = data.output
        text = (
            "" if output is None else prose(output) if isinstance(output, str) else quote.value(output, length=length)
        )
        follows_call = previous is not None and previous.data is data
        return "ok" if data.ok else "failed", text if follows_call else f"{quote.text(data.tool)}: {text}", ""
    if event.kind == "todos":
        return "todos", f"{sum(todo.status == 'completed' for todo in data)} of {len(data)} completed", ""
    return ("", "the context was compacted", "") if data is None else (event.kind, prose(data), "")


def _summary(run: Run) -> str:
    input_tokens, output_tokens = ("?" if count is None else f"{count:,}" for count in run.tokens)
    return (
        f"{'ended' if run.ended else 'did not end'}: "
        f"{counted(run.model_calls, 'model turn') if run.shows_model_calls else '? model turns'}, "
        f"{counted(run.tool_calls, 'call')} ({run.failed_calls:,} failed), "
        f"tokens {input_tokens} in, {output_tokens} out"
    )
