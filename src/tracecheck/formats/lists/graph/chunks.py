"""The pieces in which a model's reply is streamed, put together again."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.lists.history import fields_of, id_of
from tracecheck.trace.origin import Origin

# The `tool_call_chunks` repeat these.
_CALL_BLOCKS = ("tool_use", "input_json_delta", "function_call", "tool_call", "tool_call_chunk")
_TEXT_KEYS = ("text", "thinking", "reasoning")


def chunk_in(message: Any) -> dict[str, Any] | None:
    fields = fields_of(message)
    kind = dig(message, "id", 3) or dig(message, "id", 2) or dig(message, "type")
    return fields if kind == "AIMessageChunk" and type(fields) is dict else None


class StreamedReply:
    def __init__(self, at: Origin) -> None:
        self.at = at
        self.ids: set[str] = set()
        self.is_finished = False
        self._texts: dict[str, list[str]] = {}
        self._blocks: list[Any] = []
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[Any, dict[str, Any]] = {}
        self._about: dict[str, Any] = {}
        self._usage: dict[str, int] = {}
        self._name: Any = None

    def add(self, chunk: dict[str, Any], agent_name: Any) -> None:
        if chunk_id := id_of(chunk):
            self.ids.add(chunk_id)
        self._name = self._name or chunk.get("name") or agent_name
        content = chunk.get("content") or []
        for block in content if type(content) is list else [content]:
            self._add_block({"type": "text", "text": block} if type(block) is str else block)
        for piece in chunk.get("tool_call_chunks") or chunk.get("tool_calls") or ():
            self._add_call(piece)
        self._about |= {key: value for key, value in (chunk.get("response_metadata") or {}).items() if value}
        if usage := chunk.get("usage_metadata"):
            counts = {key: usage.get(key) for key in ("input_tokens", "output_tokens")}
            for key, count in (counts | {"cached_tokens": dig(usage, "input_token_details", "cache_read")}).items():
                self._usage[key] = self._usage.get(key, 0) + (count or 0)
        has_stopped = "finish_reason" in self._about or "stop_reason" in self._about
        self.is_finished |= has_stopped or chunk.get("chunk_position") == "last"

    def as_message(self) -> dict[str, Any]:
        texts = [{"type": kind, kind: "".join(pieces)} for kind, pieces in self._texts.items()]
        calls = [{**call, "args": _joined(call["args"])} for call in self._calls]
        return {
            "type": "ai",
            "name": self._name,
            "content": [*self._blocks, *texts],
            "tool_calls": calls,
            "response_metadata": self._about,
            "usage_metadata": self._usage or None,
        }

    def _add_block(self, block: Any) -> None:
        kind = block.get("type")
        if kind in _TEXT_KEYS and type(block.get(kind)) is str:
            self._texts.setdefault(kind, []).append(block[kind])
        elif kind not in _CALL_BLOCKS:
            self._blocks.append(block)

    def _add_call(self, piece: dict[str, Any]) -> None:
        index = piece.get("index")
        call = None if index is None else self._by_index.get(index)
        if call is None or (piece.get("id") and call["id"] not in (None, piece["id"])):
            self._calls.append(call := {"id": None, "name": "", "args": []})
            self._by_index[index] = call
        call["id"] = call["id"] or piece.get("id")
        call["name"] = call["name"] or piece.get("name")
        if piece.get("args") is not None:
            call["args"].append(piece["args"])


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else "".join(pieces)
