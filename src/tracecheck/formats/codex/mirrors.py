"""The events of a rollout that repeat its response items. One that repeats nothing is a step that was not read."""

from typing import Any

from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

REMEMBERED_CALLS = 20_000
_REMEDY = "Check the rollout as Codex saved it, with all its response_item records."
# The provider runs these tools, and older versions record their calls with no id.
_HOSTED = {
    **dict.fromkeys(("web_search_begin", "web_search_end", "WebSearch"), "web_search_call"),
    **dict.fromkeys(("image_generation_begin", "image_generation_end", "ImageGeneration"), "image_generation_call"),
}
CALL_EVENTS = frozenset(_HOSTED).union(
    ("CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall", "CollabAgentToolCall", "ImageView"),
    ("exec_command_begin", "exec_command_end", "exec_command_output_delta", "terminal_interaction"),
    ("exec_approval_request", "apply_patch_approval_request", "patch_apply_begin", "patch_apply_end"),
    ("mcp_tool_call_begin", "mcp_tool_call_end", "dynamic_tool_call_request", "dynamic_tool_call_response"),
    ("view_image_tool_call",),
    (
        f"collab_{act}_{edge}"
        for act in ("agent_spawn", "agent_interaction", "waiting", "close", "resume")
        for edge in ("begin", "end")
    ),
)


class Mirrors:
    """An event may come before or after the item that it repeats."""

    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._calls: set[Any] = set()
        self._older_calls: set[Any] = set()
        self._kinds: set[str] = set()
        self._unmatched: dict[Any, tuple[Origin, str]] = {}
        self._first_text: Origin | None = None
        self.has_text_item = False

    def call_item(self, kind: str, call_id: Any) -> None:
        if len(self._calls) >= REMEMBERED_CALLS:
            self._older_calls, self._calls = self._calls, set()
        self._calls.add(call_id)
        self._kinds.add(kind)
        if self._unmatched:
            self._unmatched.pop(call_id, None)

    def knows(self, call_id: Any) -> bool:
        return call_id in self._calls or call_id in self._older_calls

    def call_event(self, at: Origin, kind: str, call_id: Any) -> None:
        is_known = self.knows(call_id) or _HOSTED.get(kind) in self._kinds
        if not is_known and kind not in self._run.file.options.ignore_types:
            self._unmatched.setdefault(call_id, (at.without_line_text(), kind))

    def text_event(self, at: Origin) -> None:
        self._first_text = self._first_text or at

    def close(self) -> None:
        for at, kind in self._unmatched.values():
            if _HOSTED.get(kind) not in self._kinds:
                self._run.lacks("tool_calls", f"a {kind} event shows a call that no response item holds", _REMEDY, at)
        if self._first_text is not None and not self.has_text_item:
            reason = "an event shows a reply that no response item holds"
            self._run.lacks("model_text", reason, _REMEDY, self._first_text)
