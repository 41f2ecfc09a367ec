"""AutoGen's messages and events. They have a source and no role, so their type and their place tell who spoke."""

import re
from typing import Any

from tracecheck._util.values import compact, decoded, dig
from tracecheck.formats.autogen.code_blocks import blocks_in, record_execution
from tracecheck.formats.messages.content import THOUGHT, text_of
from tracecheck.formats.steps.run import FrameworkRun, call_block
from tracecheck.trace.malformed import list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_KEYS = KnownKeys(
    "id source models_usage metadata created_at content type target context tool_calls results retry_attempt"
    " code_blocks result request_id full_message_id format_string thought"
)
_CALL_KEYS = KnownKeys("id name arguments")
_RESULT_KEYS = KnownKeys("call_id name content is_error")
_SAID = ("TextMessage", "MultiModalMessage", "StructuredMessage", "CodeGenerationEvent")
_RESULTS = ("ToolCallExecutionEvent", "ToolCallResultMessage", "FunctionExecutionResultMessage")
_ASIDES = ("MemoryQueryEvent", "SelectSpeakerEvent", "SelectorEvent")
_NAMES_A_PERSON = re.compile(r"(?i)(?:the_)?(?:user|human)(?:_?proxy)?(?:_?agent)?").fullmatch
_IS_AN_AGENTS_REPORT = re.compile(r'\w+: |\{"messages"').match
_CUT_OFF = ("Timeout of ", "Token usage limit reached", "External termination")
_AT_A_COUNT = ("Maximum number of ", "Max rounds reached")
_FIRST_TO_SPEAK = ""
_RUNNABLE = ("python", "py", "sh", "bash", "shell", "powershell", "pwsh", "ps1")


class AutoGenRun(FrameworkRun):
    def __init__(self, run: Recorder) -> None:
        super().__init__(run)
        self._main: str | None = None
        self._people = {"user"}
        self._has_begun = self._has_results = self._follows_code = False
        self._open: dict[Any, Any] = {}  # each call that has no result yet, with its arguments while no agent took them
        self._thought: tuple[Origin, str] | None = None
        self._chunks: list[tuple[Origin, str]] = []
        self._code: list[dict[str, Any]] = []

    def look_ahead(self, steps: list[dict[str, Any]]) -> None:
        """One agent on its own is the main one. A team has none, so that each member keeps its name."""
        agents, depth = set(), 0
        for index, step in enumerate(steps):
            kind, source = step["type"], step.get("source")
            if kind == "UserInputRequestedEvent" or (not index and kind in _SAID and not step.get("models_usage")):
                self._people.add(source or "user")
            if not depth and source and kind != "UserMessage" and not self._is_person(step):
                agents.add(source)
            depth += (kind == "ToolCallRequestEvent") - (kind == "ToolCallExecutionEvent" and depth > 0)
        self._main = None if len(agents) > 1 else next(iter(agents), _FIRST_TO_SPEAK)

    def take(self, at: Origin, step: dict[str, Any]) -> None:
        kind, source = step["type"].partition("[")[0], step.get("source")
        is_person = self._is_person(step)
        if self._main == _FIRST_TO_SPEAK and source and not is_person:
            self._main = source
        is_main = is_person or source == self._main or kind == "UserMessage"
        at = at.when(step.get("created_at")).by(None if is_main else source)
        if kind == "ModelClientStreamingChunkEvent":
            self._chunks.append((at, text_of(step["content"])))
        elif kind == "ThoughtEvent":
            self._tell_thought()
            self._thought = at, text_of(step["content"])
        elif kind == "UserInputRequestedEvent":
            self._people.add(step["source"])
        elif kind in _ASIDES:
            self.run.aside(at, "an event", step.get("content"))
        elif self._take_step(at, kind, step, is_person=is_person):
            self._chunks, self._has_begun = [], True
            self._has_results = kind in _RESULTS
        else:
            self.run.unread(at, kind, {"role": "user" if is_person else "assistant", **step})
            return
        self.run.account(at, step, _KEYS)

    def take_wrapper(self, at: Origin, wrapper: dict[str, Any]) -> None:
        reason = wrapper.get("stop_reason")
        if type(reason) is str and not reason.startswith(_AT_A_COUNT):
            self.ended = not reason.startswith(_CUT_OFF)

    def close(self) -> None:
        self._tell_thought()
        if self._chunks:
            self.reply(self._chunks[0][0], ["".join(text for _, text in self._chunks)])
            self.ended = False
        super().close()

    def _is_person(self, step: dict[str, Any]) -> bool:
        source = step.get("source")
        if type(source) is not str or step.get("models_usage") or step["type"] == "AssistantMessage":
            return False
        return source in self._people or _NAMES_A_PERSON(source) is not None

    def _take_step(self, at: Origin, kind: str, step: dict[str, Any], *, is_person: bool) -> bool:
        content = step.get("content")
        if kind in ("ToolCallRequestEvent", "ToolCallMessage") or (
            kind == "AssistantMessage" and type(content) is list
        ):
            self._calls(at, step, list_at(step, "content"))
        elif kind in _RESULTS:
            self._results(at, "/content", list_at(step, "content"))
        elif kind == "CodeExecutionEvent":
            result = step["result"]
            record_execution(self.run, at, self._code, result["output"], result["exit_code"] == 0)
        elif kind == "SystemMessage":
            self.say(at, "system", content)
        elif kind == "UserMessage" or (is_person and kind in (*_SAID, "HandoffMessage")):
            if is_person:
                self._note_inner_step()
            # While a call is open, it is the task of an agent that runs as a tool.
            is_user = (is_person and not self._open) or not self._has_begun
            self.say(at, "user" if is_user else "system", _text(content))
        elif kind == "ToolCallSummaryMessage":
            self._summary(at, step)
        elif kind in ("HandoffMessage", "StopMessage") and not step.get("models_usage"):
            self.run.aside(at, "a message of the team", content)
            self.ended = kind == "StopMessage" or step.get("target") in self._people or None
        elif kind in (*_SAID, "AssistantMessage", "HandoffMessage", "StopMessage"):
            self._said(at, kind, step)
        else:
            return False
        return True

    def _note_inner_step(self) -> None:
        """A step while calls are open is that of an agent which runs as their tool, so its work is not missing."""
        self._open = dict.fromkeys(self._open)

    def _said(self, at: Origin, kind: str, step: dict[str, Any]) -> None:
        self._tell_thought()
        self._note_inner_step()
        self.run.aside(at, THOUGHT, step.get("thought"))
        text, usage = _text(step["content"]), step.get("models_usage")
        if self._follows_code and usage is None and kind == "TextMessage":
            reason = "an agent with no model replied to a code block, and may have run it"
            self.run.lacks("tool_calls", reason, "Give the executor to an agent as a tool.", at)
        self.reply(at, [text], None, usage)
        if kind == "CodeGenerationEvent":
            self._code, self._follows_code = list_at(step, "code_blocks"), False
        else:
            self._follows_code = "```" in text and any(one["language"] in _RUNNABLE for one in blocks_in(text))

    def _calls(self, at: Origin, step: dict[str, Any], calls: list[Any]) -> None:
        """The text that a model sends with its calls is saved as a thought."""
        thought, self._thought = self._thought, None
        self._note_inner_step()
        self.run.account(at, calls, _CALL_KEYS)
        blocks = [call_block(call["name"], call.get("arguments"), call.get("id")) for call in calls]
        self.reply(at, [thought[1] if thought else step.get("thought") or "", *blocks], None, step.get("models_usage"))
        self._open.update((call.get("id"), call.get("arguments")) for call in calls)
        self._follows_code = False

    def _results(self, at: Origin, pointer: str, results: list[Any]) -> None:
        for result_at, result in at.each(pointer, results):
            self.run.account(result_at, result, _RESULT_KEYS)
            call_id, output, has_failed = result["call_id"], result["content"], result.get("is_error")
            if _is_an_agents_work(self._open.pop(call_id, None), output):
                self.run.lacks_subagent()
            ok = not has_failed if type(has_failed) is bool else has_failed
            self.answer(result_at, call_id or None, output, ok)

    def _summary(self, at: Origin, step: dict[str, Any]) -> None:
        """An agent's reply that only repeats its results. A list of replies alone has the calls nowhere else."""
        if not self._has_results:
            for aspect in ("model_calls", "tool_calls"):
                self.run.lacks(aspect, "only the summary of some calls was saved", "Save all the run's messages.", at)
            if step.get("tool_calls"):
                self._calls(at, step, list_at(step, "tool_calls"))
                self._results(at, "/results", list_at(step, "results"))
        self.run.aside(at, "a summary of results", step.get("content"))
        self.ended = not self._open or None

    def _tell_thought(self) -> None:
        if self._thought is not None:
            (at, text), self._thought = self._thought, None
            self.run.aside(at, THOUGHT, text)


def _text(content: Any) -> str:
    if type(content) is list:  # text and images
        return "\n".join(item for item in content if type(item) is str)
    return compact(content) if type(content) is dict else text_of(content)


def _is_an_agents_work(args: Any, output: Any) -> bool:
    """By what an AgentTool or a TeamTool takes and returns."""
    if type(output) is not str or not _IS_AN_AGENTS_REPORT(output) or output.startswith("Error"):
        return False
    return type(dig(args := decoded(args), "task")) is str and len(args) == 1
