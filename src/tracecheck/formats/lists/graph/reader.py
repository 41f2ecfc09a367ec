"""LangChain's messages, and the chunks of a LangGraph stream, which look the same until a second element shows."""

from collections.abc import Iterable, Iterator
from typing import Any

from tracecheck._util.fields import pointer_step
from tracecheck._util.values import dig, other_keys
from tracecheck.formats.lists.beside import note_edited_calls
from tracecheck.formats.lists.graph.run import GraphRun, Namespace
from tracecheck.formats.lists.graph.shapes import MODES, is_stream_part, mode_of, writes_in
from tracecheck.formats.lists.reader import MessageReader
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.inputs.documents import Record
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys, sightings

_LONGEST_TUPLE = 8  # a StateSnapshot
_STATE_KEYS = KnownKeys("messages __interrupt__")


class _Tuple(list[Record]):
    """The elements of a tuple that was saved as a line. They come as records of their own, as those of any array do."""


class GraphReader(MessageReader):
    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._graph: GraphRun | None = None
        self._held = _Tuple()
        self._plain_array = 0

    def feed(self, records: Iterable[Record]) -> None:
        super().feed(self._with_tuples(records))

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is list and _is_tuple(record):
            record = _Tuple(at.each("", record))
        if type(record) is _Tuple:
            self._read_tuple(record)
        elif type(record) is dict and is_stream_part(record):
            self._read_chunk(at.inside("/data"), tuple(record["ns"] or ()), record["type"], record["data"])
        elif type(record) is dict and (mode := self._mode_of(record)):
            self._read_chunk(at, (), mode, record)
        elif not self._is_between_messages(record):
            self._end_graph()
            super().read(at, record)

    def flush(self) -> None:
        super().feed(self._release())
        super().flush()
        if self._graph is not None:
            self._graph.flush()

    def finish(self) -> None:
        line = self.file.line
        super().feed(self._release())
        self.file.line = line
        self._end_graph()
        super().finish()

    def is_between_runs(self) -> bool:
        return self._graph is None and not self._held and super().is_between_runs()

    def _with_tuples(self, records: Iterable[Record]) -> Iterator[Record]:
        for at, record in records:
            if self._held and self._held[0][0].array != at.array:
                yield from self._release()
            if at.array in (0, self._plain_array):
                yield at, record
                continue
            self._held.append((at, record))
            if len(self._held) > _LONGEST_TUPLE:
                self._plain_array = at.array
                yield from self._release()

    def _release(self) -> list[Record]:
        held, self._held = self._held, _Tuple()
        return [(held[0][0], held)] if _is_tuple([value for _, value in held]) else held

    def _mode_of(self, record: dict[str, Any]) -> str | None:
        if record.keys() == {"__interrupt__"} and self._graph is None and self.file.runs:  # among bare states
            return None
        if (mode := mode_of(record)) is not None:
            return mode
        # Once a stream has begun, a node may write anything, or nothing.
        is_of_nodes = all(value is None or type(value) is dict for value in record.values())
        return "updates" if is_of_nodes and self._graph is not None else None

    def _is_between_messages(self, record: Any) -> bool:
        """An interrupt among bare states, or an update from before the first message."""
        if type(record) is not dict or not all(value is None or type(value) is dict for value in record.values()):
            return type(record) is dict and record.keys() == {"__interrupt__"}
        return self.file.input_format == "langgraph" and not sightings(record)

    def _read_tuple(self, parts: _Tuple) -> None:
        values = [value for _, value in parts]
        if _is_streamed(values):
            self._run(parts[0][0]).read_streamed(parts[0][0], (), *values)
        elif type(values[0]) is dict:
            self._read_state(parts[0][0], (), values[0], dig(values[2], "configurable", "thread_id"))
        else:
            at, chunk = parts[-1]
            if type(values[0]) is list:
                self._run(at).shows_subgraphs = True
            mode = values[-2] if type(values[-2]) is str else _mode_by_shape(chunk)
            self._read_chunk(at, tuple(values[0]) if type(values[0]) is list else (), mode, chunk)

    def _read_chunk(self, at: Origin, namespace: Namespace, mode: str, chunk: Any) -> None:
        if mode == "values":
            self._read_state(at, namespace, chunk, None)
        elif mode == "checkpoints":
            thread = dig(chunk, "config", "configurable", "thread_id")
            self._read_state(at.inside("/values"), namespace, chunk["values"], thread)
        elif mode == "updates":
            for node, update in other_keys(chunk, ("__interrupt__", "__metadata__")).items():
                self._read_writes(at.inside(pointer_step(node)), namespace, update)
        elif mode == "messages":
            self._run(at).read_streamed(at.inside("/0"), namespace, *chunk)
        elif mode == "debug":
            inner = "checkpoints" if chunk["type"] == "checkpoint" else "tasks"
            self._read_chunk(at.when(chunk.get("timestamp")).inside("/payload"), namespace, inner, chunk["payload"])
        elif mode != "tasks":
            self._run(at).run.unread(at, mode, chunk)
        elif "result" in chunk:
            result = chunk["result"]
            self._read_writes(at.inside("/result"), namespace, dict(result) if type(result) is list else result)
        elif type(messages := dig(chunk, "input", "messages")) is list:
            self._run(at).read_state(at.inside("/input/messages"), namespace, messages)

    def _read_state(self, at: Origin, namespace: Namespace, state: Any, thread: Any) -> None:
        messages = dig(state, "messages") or []
        graph = self._graph
        if graph is not None and not namespace:
            is_other_thread = None not in (thread, graph.thread) and thread != graph.thread
            if is_other_thread or not graph.has_state(messages):
                shows_subgraphs = graph.shows_subgraphs
                self._end_graph()
                self._run(at, thread).shows_subgraphs = shows_subgraphs
        graph = self._run(at, thread)
        graph.read_state(at.inside("/messages"), namespace, messages)
        _account(graph, at, state)

    def _read_writes(self, at: Origin, namespace: Namespace, update: Any) -> None:
        graph = self._run(at)
        for pointer, write in writes_in(update):
            if messages := write.get("messages"):
                graph.read_update(at.inside(f"{pointer}/messages"), namespace, messages)
            _account(graph, at.inside(pointer), write)

    def _run(self, at: Origin, thread: Any = None) -> GraphRun:
        if self._graph is None:
            self._end_loose_run()
            self._graph = GraphRun(self.file.open_run(at, thread), thread)
        return self._graph

    def _end_graph(self) -> None:
        if self._graph is not None:
            graph, self._graph = self._graph, None
            graph.close()


def _account(graph: GraphRun, at: Origin, state: Any) -> None:
    """A graph may keep messages under any other key too."""
    if type(state) is dict:
        note_edited_calls(graph.run, state)
        account_quietly(graph.run, at, state, _STATE_KEYS)
    elif state:
        graph.run.unread(at, "state", state)


def _is_streamed(values: Any) -> bool:
    return type(values) is list and len(values) == 2 and dig(values, 1, "langgraph_node") is not None


def _is_tuple(values: list[Any]) -> bool:
    if len(values) in (2, 3) and type(values[0]) is list:  # a namespace
        is_named = len(values) == 2 or values[1] in MODES
        return is_named and all(type(name) is str and (":" in name or name.isdigit()) for name in values[0])
    if len(values) == 2:
        return values[0] in MODES or _is_streamed(values)
    return len(values) <= _LONGEST_TUPLE and type(dig(values, 0)) is dict and dig(values, 2, "configurable") is not None


def _mode_by_shape(chunk: Any) -> str:
    if _is_streamed(chunk):
        return "messages"
    if type(chunk) is not dict:
        return "custom"
    is_state = "messages" in chunk or any(type(value) in (str, int, float, bool) for value in chunk.values())
    return mode_of(chunk) or ("values" if is_state else "updates")
