"""One run of a graph. Its modes and its subgraphs repeat each other, so a message counts the first time it comes."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.lists.graph.chunks import StreamedReply, chunk_in
from tracecheck.formats.lists.history import REWRITTEN_CALL, REWRITTEN_MESSAGE, Digest, digest_of, fields_of, id_of
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder

Namespace = tuple[str, ...]
MOST_REMEMBERED = 100_000
_NO_INPUT = "this mode of a stream does not show the graph's input"
_NO_INPUT_REMEDY = 'Stream with stream_mode="values".'


class GraphRun:
    def __init__(self, run: Recorder, thread: Any) -> None:
        self.run, self.thread = run, thread
        self._conversation = Conversation(run)
        self._conversation.starts_midway = True  # a stream that resumes opens with a result
        # What each message said. One that was put together from pieces has None, since its form differs.
        self._seen: dict[Hashable, int | None] = {}
        self._without_id: Counter[int] = Counter()  # an update may come before the state gives its message an id
        self._streaming: dict[tuple[Namespace, Any], StreamedReply] = {}
        self._latest_state: dict[Namespace, list[Any]] = {}
        self._has_begun = self.shows_subgraphs = False

    def has_state(self, messages: list[Any]) -> bool:
        """Whether a state of the whole graph is one of this run."""
        if not messages or not self._has_begun:
            return True
        if ids := [found for found in map(id_of, messages) if found]:
            return any(found in self._seen for found in ids) or () not in self._latest_state
        earlier = self._latest_state.get((), [])
        return messages[: len(earlier)] == earlier or self.thread is not None

    def read_state(self, at: Origin, namespace: Namespace, messages: list[Any]) -> None:
        earlier, self._latest_state[namespace] = self._latest_state.get(namespace, []), messages
        self._latest_state = {key: state for key, state in self._latest_state.items() if key in ((), namespace)}
        start = len(earlier) if messages[: len(earlier)] == earlier else 0
        self._read(list(at.each("", messages))[start:], namespace, start)

    def read_update(self, at: Origin, namespace: Namespace, messages: Any) -> None:
        is_list = type(messages) is list and not (len(messages) == 2 and messages[0] in ("user", "assistant", "ai"))
        self._read(list(at.each("", messages)) if is_list else [(at, messages)], namespace, None)

    def read_streamed(self, at: Origin, namespace: Namespace, message: Any, about: dict[str, Any]) -> None:
        if (chunk := chunk_in(message)) is None:
            self._read([(at, message)], namespace, None)
            return
        key = namespace, about.get("langgraph_checkpoint_ns") or about.get("langgraph_step")
        reply = self._streaming.get(key)
        if reply is None or (reply.is_finished and id_of(chunk) not in reply.ids and _says_something(chunk)):
            self._end_replies(None)
            reply = self._streaming[key] = StreamedReply(at)
        reply.add(chunk, about.get("lc_agent_name"))

    def flush(self) -> None:
        self._end_replies(None)

    def close(self) -> None:
        for namespace in {namespace: None for namespace, _ in self._streaming}:
            self._end_replies(namespace)
        self._conversation.close(self.run)

    def _read(self, placed: list[tuple[Origin, Any]], namespace: Namespace, start: int | None) -> None:
        """`start` is the place of the first in a state, which tells apart messages that have no id."""
        ids = {id_of(message) for _, message in placed}
        self._streaming = {key: reply for key, reply in self._streaming.items() if reply.ids.isdisjoint(ids)}
        self._end_replies(namespace)
        last_seen = max((index for index, (_, one) in enumerate(placed) if id_of(one) in self._seen), default=-1)
        for index, (at, message) in enumerate(placed):
            if _is_removal(message):
                continue
            digest = digest_of(message)
            place = None if start is None else (start + index, digest.content)
            if self._is_new(at, message, digest, id_of(message) or place):
                if index < last_seen and digest.is_prompt:  # the input, which a subgraph returns after its own steps
                    self.run.aside(at, "an earlier message", message)
                else:
                    self._tell(at, namespace, message, is_prompt=digest.is_prompt or digest.role == "system")

    def _is_new(self, at: Origin, message: Any, digest: Digest, key: Hashable) -> bool:
        if key is None:
            self._without_id[digest.content] += 1
            return True
        is_known, said = key in self._seen, self._seen.get(key)
        self._remember(key, digest.content)
        if is_known and said not in (None, digest.content):
            self.run.aside(at, REWRITTEN_MESSAGE, message)
            if digest.call_ids or digest.hides_steps:
                self.run.lacks("tool_calls", REWRITTEN_CALL, at=at)
        elif not is_known and self._without_id[digest.content]:
            self._without_id[digest.content] -= 1
            return False
        return not is_known

    def _remember(self, key: Hashable, said: int | None) -> None:
        self._seen[key] = said
        if len(self._seen) + len(self._without_id) > 2 * MOST_REMEMBERED:
            self._seen = dict(list(self._seen.items())[-MOST_REMEMBERED:])
            self._without_id.clear()

    def _end_replies(self, namespace: Namespace | None) -> None:
        """Those that have finished, and all of this namespace, whose graph has moved on."""
        for key, reply in list(self._streaming.items()):
            if reply.is_finished or key[0] == namespace:
                del self._streaming[key]
                for reply_id in reply.ids:
                    self._remember(reply_id, None)
                self._tell(reply.at, key[0], reply.as_message(), is_prompt=False)

    def _tell(self, at: Origin, namespace: Namespace, message: Any, *, is_prompt: bool) -> None:
        if not self._has_begun and (namespace or not is_prompt):
            self.run.lacks("user", _NO_INPUT, _NO_INPUT_REMEDY)
        self._has_begun = True
        fields = fields_of(message)
        if namespace:
            node = namespace[-1].partition(":")[0]
            name = None if dig(fields, "tool_call_id") else dig(fields, "name")
            at = at.by(name or (UNNAMED_AGENT if node == "tools" or node.isdigit() else node))
        if namespace and is_prompt:  # no person wrote it
            self.run.system(at, text_of(dig(fields, "content") or fields))
        else:
            self._conversation.shows_subagents = self.shows_subgraphs
            self._conversation.read([(at, message)])


def _is_removal(message: Any) -> bool:
    return dig(message, "type") == "remove" or "RemoveMessage" in (dig(message, "id", 2), dig(message, "id", 3))


def _says_something(chunk: dict[str, Any]) -> bool:
    return bool(chunk.get("content") or chunk.get("tool_call_chunks") or chunk.get("tool_calls"))
