"""A run as native events."""

from collections.abc import Iterator
from typing import Any

from tracecheck.output.check.json_format import dump
from tracecheck.trace.run import Run
from tracecheck.trace.timeline import Event


def render(run: Run, events: list[Event]) -> str:
    redact = run.trace.quote.redact
    name = str(run.position) if run.name is None else run.name
    return "".join(dump(redact({**record, "run": name}), indent=False) for record in _records(run, events))


def _records(run: Run, events: list[Event]) -> Iterator[dict[str, Any]]:
    yield _known(type="start", meta=run.meta or None, unknown=sorted(run.unknown) or None)
    for kind, _, _, data in events:
        if kind == "model":
            yield _known(
                type=kind,
                text=data.text,
                model=data.model,
                input_tokens=data.input_tokens,
                output_tokens=data.output_tokens,
            )
        elif kind == "tool_call":
            yield {"type": kind, "id": str(data.index + 1), "tool": data.tool, "args": data.args}
        elif kind == "tool_result":
            yield _known(type=kind, id=str(data.index + 1), ok=data.ok, output=data.output)
        elif kind == "todos":
            yield {"type": kind, "items": [todo._asdict() for todo in data]}
        else:
            yield _known(type=kind, text=data)
    input_tokens, output_tokens = run.stated_tokens
    if run.ended or input_tokens is not None or output_tokens is not None:
        cut_off = None if run.ended else True
        yield _known(type="end", input_tokens=input_tokens, output_tokens=output_tokens, cut_off=cut_off)


def _known(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
