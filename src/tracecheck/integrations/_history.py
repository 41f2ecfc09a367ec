"""A conversation as a framework keeps it, in terms that all the adapters share."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from tracecheck._util.values import parse_json
from tracecheck.trace.denials import CALL_ASKED, CALL_REFUSED, CALL_UNCHECKED, STOP_REFUSED

NOTES_OPEN, _NOTES_CLOSE = "<tracecheck>\n", "\n</tracecheck>"
DECLINED = f"{CALL_REFUSED} The person did not approve it."
# Keys of a response's metadata, which is stored with it and not sent to the model.
MARK, ANSWER_CALLS = "tracecheck_mark", "tracecheck_answer_calls"


class ToolRequest(NamedTuple):
    id: str
    tool: str
    args: Any


class ToolAnswer(NamedTuple):
    """`ok` is None where only the output can tell."""

    id: str
    output: Any
    ok: bool | None = None
    ran: bool = True


class Told(NamedTuple):
    """Text that the model was given."""

    text: str
    by_person: bool = True


class ModelTurn(NamedTuple):
    """`mark` tells it from every other response, of any conversation. `hosted` calls were made by the provider."""

    mark: str | None
    text: str
    calls: Sequence[ToolRequest] = ()
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    hosted: Sequence[tuple[ToolRequest, ToolAnswer | None]] = ()


Happening = Told | ModelTurn | ToolAnswer


def last_turn(history: Sequence[Happening]) -> tuple[int, ModelTurn | None]:
    """With its index, or -1."""
    for index in reversed(range(len(history))):
        if isinstance(one := history[index], ModelTurn):
            return index, one
    return -1, None


def new_marks(answer_calls: list[str]) -> dict[str, Any]:
    """For a response's metadata. `answer_calls` are the ids of the calls that carry a structured answer."""
    return {MARK: uuid4().hex} | ({ANSWER_CALLS: answer_calls} if answer_calls else {})


def is_refusal(text: Any) -> bool:
    return isinstance(text, str) and text.startswith((CALL_REFUSED, CALL_UNCHECKED, CALL_ASKED))


def is_from_guard(text: str) -> bool:
    """Of the texts that come as a user's message. The person may well quote the refusal of a call."""
    return text.startswith((STOP_REFUSED, NOTES_OPEN))


def tagged(notes: Sequence[str]) -> str:
    return NOTES_OPEN + "\n".join(notes) + _NOTES_CLOSE


def with_notes(output: str, notes: Sequence[str]) -> str:
    return f"{output}\n\n{tagged(notes)}"


def without_notes(output: str) -> str:
    before, found, _ = output.rpartition(f"\n\n{NOTES_OPEN}")
    return before if found and output.endswith(_NOTES_CLOSE) else output


def arguments_in(text: Any) -> Any:
    """Text that is not JSON is left as it is, for the rules to find."""
    if not isinstance(text, str):
        return {} if text is None else text
    try:
        return parse_json(text or "{}")
    except ValueError:
        return text


def failure_text(error: BaseException) -> str:
    """Another guard's refusal is left as it is, so that it is known for one."""
    return text if is_refusal(text := str(error)) else f"{type(error).__name__}: {text}"
