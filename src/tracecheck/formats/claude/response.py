"""One API response, gathered from the lines that share its id."""

from typing import Any

from tracecheck.trace.run import token_count


class Response:
    """`is_open` while more of its lines are expected, and `is_pushed` once the run has counted it."""

    __slots__ = ("call_ids", "is_open", "is_pushed", "line", "model", "output", "pointer", "texts", "usage")

    def __init__(self, line: int, pointer: str, model: Any) -> None:
        self.line = line
        self.pointer = pointer
        self.model = model if type(model) is str else None
        self.texts: list[str] = []
        self.call_ids: set[Any] = set()
        self.usage: dict[str, Any] | None = None
        self.output: int | None = None
        self.is_open = True
        self.is_pushed = False


def input_tokens(usage: dict[str, Any]) -> int | None:
    """The API reports cache reads and writes apart from the rest of the input."""
    fresh = usage.get("input_tokens")
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    if type(fresh) is int and type(read) is int and type(written) is int and fresh | read | written >= 0:
        return fresh + read + written
    fresh = token_count(fresh)
    return None if fresh is None else fresh + (token_count(read) or 0) + (token_count(written) or 0)
