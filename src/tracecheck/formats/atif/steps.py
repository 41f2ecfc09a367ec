"""The steps of one ATIF trajectory, and of the subagents that it embeds."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.atif import agents, keys
from tracecheck.formats.atif.files import subagent_file
from tracecheck.formats.atif.results import StepResults
from tracecheck.formats.claude.subagents import SPAWN_TOOLS, type_asked_for
from tracecheck.formats.messages.content import THOUGHT, text_of
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.formats.shared.leftovers import account_quietly, returned
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import SHAPE_ERRORS, expect, list_at, token_count
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import UNNAMED_TOOL, Recorder
from tracecheck.trace.subagents import Subagent

_SUMMARISED_ELSEWHERE = "the model calls that summarised the history are in other files, and are not counted"
_COPIED = "this trajectory continues an earlier one, whose copied steps are not counted"
_CALLS_IN_TEXT = "this trajectory keeps its commands in message text, not in tool_calls"
_RECORD_CALLS = "Record them in each step's tool_calls. For Terminus, turn raw_content off."
_COMMAND_IN_TEXT = re.compile(r'"keystrokes"|<keystrokes|<function=|```mswea_bash_command').search


class Steps:
    def __init__(self, run: Recorder, at: Origin, trajectory: Any, *, nested: bool) -> None:
        self._run, self._at, self._nested = run, at, nested
        self._steps = list_at(trajectory, "steps")
        self._model = dig(trajectory, "agent", "model_name")
        self._agent = str(dig(trajectory, "agent", "name"))
        self._children = dict(enumerate(trajectory.get("subagent_trajectories") or ()))
        self._child_ids = {dig(child, "trajectory_id"): index for index, child in self._children.items()}
        self._results = StepResults(run, self._agent)
        self._continuations: set[int] = set()
        self._last_thought: Any = None
        self._spawns = 0
        self._in_own_files: set[str] = set()
        self._inline_name = _sole_subagent_type(self._steps) if any(map(_is_sidechain, self._steps)) else None
        self.totals_overcount = self.is_cut_short = False
        account_quietly(run, at, trajectory, keys.TRAJECTORY, is_whole_run=True)
        if type(tools := dig(trajectory, "agent", "tool_definitions")) is list:
            run.offers(at, (dig(tool, "function", "name") or dig(tool, "name") for tool in tools))

    def push(self) -> None:
        steps = self._steps
        strays = deque(_strays(steps))
        self._continuations.update(strays)
        has_calls = any(dig(step, "tool_calls") for step in steps)
        if any(_acts_in_text(step, all if has_calls else any) for step in steps):
            self._run.lacks("tool_calls", _CALLS_IN_TEXT, _RECORD_CALLS)
            self._run.file.warn(self._at.line, _CALLS_IN_TEXT)
        embedded = len(self._children)
        # Subagents that no call places go before the closing answer, so that the last turn is the main agent's.
        end = len(steps) - len(strays)
        last = _closing_answer(steps[:end])
        late = [index for index in range(last, end) if _is_sidechain(steps[index])]
        for index in (*range(last), *late):
            while strays and _time_of(steps[strays[0]]) < _time_of(steps[index]):
                self._push_step(strays.popleft())
            self._push_step(index)
        for index in strays:
            self._push_step(index)
        for index in list(self._children):
            self._push_child(index)
        for index in range(last, end):
            if not _is_sidechain(steps[index]):
                self._push_step(index)
        self._results.scripts.close()
        embedded += len(self._in_own_files)
        if self._spawns > embedded:
            inline = {dig(step, "extra", "agent_id") for step in steps if _is_sidechain(step)}
            if None not in inline and self._spawns > embedded + len(inline):
                self._run.lacks_subagent()

    def _push_step(self, index: int) -> None:
        step, at = self._steps[index], self._at.inside(f"/steps/{index}")
        at = at.when(dig(step, "timestamp"))
        if self._inline_name and _is_sidechain(step):
            at = at.by(self._inline_name)
        try:
            self._read_step(index, at, step)
        except SHAPE_ERRORS as error:
            self._run.reject(at, step, error)

    def _read_step(self, index: int, at: Origin, step: Any) -> None:
        run, source = self._run, step["source"]
        results = (step.get("observation") or {}).get("results") or []
        references = [ref for result in results for ref in result.get("subagent_trajectory_ref") or ()]
        copied = step.get("is_copied_context")
        account_quietly(run, at, step, keys.STEP)
        text = returned(run, at, step.get("message"))
        if (thought := step.get("reasoning_content")) != self._last_thought:
            self._last_thought = thought
            run.aside(at, THOUGHT, thought)
        if source == "agent":
            if copied:
                run.aside(at, "copied history", [text, step.get("tool_calls"), results])
            elif index not in self._continuations:
                self._push_turn(index, at, step)
        elif source == "user" and not self._nested and not _is_sidechain(step) and not agents.is_injected(text):
            run.user(at, text)
        elif source in ("user", "system"):
            run.system(at, text)
        else:
            run.unread(at, source, step)
        if copied:
            self.totals_overcount = True
            if run.file.started_by is None:
                (run.file.doubt if step.get("tool_calls") and not self._nested else run.file.warn)(at.line, _COPIED)
            return
        if source == "system" and not self._nested and not _is_sidechain(step):
            change = dig(step, "extra", "context_management", "type")
            if change == "compaction" or (change is None and references):
                run.compaction(at)
        calls = self._push_calls(at, step.get("tool_calls"))
        for reference in references:
            self._follow(at, reference, source, calls[0].id if len(calls) == 1 else None)
        if calls or results:
            self._results.answer_step(at, calls, results, step.get("extra"))

    def _push_turn(self, index: int, at: Origin, step: Any) -> None:
        count = step.get("llm_call_count")
        expect(count, int, "llm_call_count")
        if count == 0:
            self._run.aside(at, "text that no model wrote", text_of(step.get("message")))
            return
        parts = [step, *self._rest_of_response(index)]
        metrics = step.get("metrics") or {}
        written = metrics.get("completion_tokens")
        if len(parts) > 1 and written is not None:
            written = max(token_count(dig(part, "metrics", "completion_tokens")) or 0 for part in parts)
        if count:
            self._run.unshown_turns(at, count - 1, 0)
        text = "\n".join(filter(None, map(_words_of, parts)))
        model, cost = step.get("model_name") or self._model, metrics.get("cost_usd") or None
        self._run.turn(at, text, model, metrics.get("prompt_tokens"), written, metrics.get("cached_tokens"), cost)
        reason = dig(parts[-1], "extra", "stop_reason") or dig(parts[-1], "extra", "finish_reason")
        if not _is_sidechain(step):
            self.is_cut_short = is_cut_short(reason)
        if is_for_calls(reason) and not any(part.get("tool_calls") for part in parts):
            self._run.stopped_for_no_call(at)

    def _rest_of_response(self, first: int) -> list[Any]:
        steps, end = self._steps, first + 1
        while end < len(steps) and self._goes_on(steps[first], steps[end]):
            self._continuations.add(end)
            self.totals_overcount |= bool(steps[end].get("metrics"))
            end += 1
        return steps[first + 1 : end]

    def _goes_on(self, first: Any, step: Any) -> bool:
        """Converters have made a step of each block of a response, with its usage on the first or on every one."""
        if dig(step, "source") != "agent" or step.get("is_copied_context") or _speaker_of(step) != _speaker_of(first):
            return False
        response_id, next_id = dig(first, "extra", "api_call_id"), dig(step, "extra", "api_call_id")
        if response_id and next_id:
            return bool(response_id == next_id)
        is_claude = self._agent == "claude-code"
        if step.get("metrics"):
            return is_claude and bool(_request_of(first)[0]) and _request_of(step) == _request_of(first)
        if not first.get("metrics") or step.get("llm_call_count") is not None:
            return False
        is_at_once = step.get("timestamp") is not None and step["timestamp"] == first.get("timestamp")
        is_bare_call = step.get("tool_calls") and not _words_of(step)
        return is_at_once or bool(is_claude and is_bare_call and (step.get("message") or not step.get("timestamp")))

    def _push_calls(self, at: Origin, requests: Any) -> list[Call]:
        expect(requests, list, "tool_calls")
        calls = []
        for inner, request in at.each("/tool_calls", requests or []):
            try:
                tool, args = request["function_name"], request.get("arguments")
                tool = UNNAMED_TOOL if tool == "" else tool
                calls.append(call := self._run.call(inner, tool, args, request.get("tool_call_id")))
                self._spawns += agents.starts_subagent(self._agent, call)
                if agents.runs_script(self._agent, call) or tool == "wait":
                    self._results.scripts.call(inner, tool, call.args, call)
            except SHAPE_ERRORS as error:
                self._run.reject(inner, request, error)
        return calls

    def _follow(self, at: Origin, reference: Any, source: str, call_id: Any) -> None:
        key = reference.get("trajectory_id")
        if key is not None and key in self._child_ids:
            if self._child_ids[key] in self._children:
                self._push_child(self._child_ids[key])
        elif path := subagent_file(self._run.file.path, reference.get("trajectory_path")):
            self._run.subagent(Subagent(at, path, None, call_id))
            if source != "system":
                self._in_own_files.add(path)
        elif source == "system" and "summarization" in str(reference.get("trajectory_path")):
            self._run.file.warn(self._at.line, _SUMMARISED_ELSEWHERE)  # Terminus gives those helpers no tools
        else:
            self._run.lacks_subagent()

    def _push_child(self, index: int) -> None:
        child, at = self._children.pop(index), self._at.inside(f"/subagent_trajectories/{index}")
        try:
            Steps(self._run, at.by(name_of(child)), child, nested=True).push()
        except SHAPE_ERRORS as error:
            self._run.reject(at, child, error)


def name_of(subagent: Any) -> str:
    name = dig(subagent, "agent", "name")
    return name if type(name) is str and name else UNNAMED_AGENT


def _sole_subagent_type(steps: list[Any]) -> str:
    """Claude Code's inlined steps do not say which call started them."""
    requests = (one for step in steps if type(listed := dig(step, "tool_calls")) is list for one in listed)
    spawns = (one for one in requests if str(dig(one, "function_name")) in SPAWN_TOOLS)
    names = {type_asked_for(one["function_name"], one.get("arguments")) for one in spawns}
    return (names.pop() if len(names) == 1 else None) or UNNAMED_AGENT


def _strays(steps: list[Any]) -> list[int]:
    """Harbor lists the calls that got no result after all other steps, whenever they were made."""
    latest, start = max(map(_time_of, steps), default=""), len(steps)
    while (
        start and dig(step := steps[start - 1], "tool_calls") and not (step.get("observation") or step.get("metrics"))
    ):
        if not "" < _time_of(step) < latest:
            break
        start -= 1
    return sorted(range(start, len(steps)), key=lambda index: _time_of(steps[index]))


def _time_of(step: Any) -> str:
    return str(dig(step, "timestamp") or "")


def _is_sidechain(step: Any) -> bool:
    return bool(dig(step, "extra", "is_sidechain"))


def _speaker_of(step: Any) -> tuple[Any, ...]:
    return dig(step, "model_name"), _is_sidechain(step), dig(step, "extra", "agent_id")


def _request_of(step: Any) -> tuple[Any, Any]:
    return dig(step, "metrics", "prompt_tokens"), dig(step, "metrics", "cached_tokens")


def _words_of(step: Any) -> str:
    """Without the line that a converter writes for a call that came with no text."""
    text = text_of(step.get("message"))
    if text.startswith("Executed ") and (call := dig(step, "tool_calls", 0)):
        return "" if text == f"Executed {dig(call, 'function_name')} {dig(call, 'tool_call_id')}" else text
    return text


def _acts_in_text(step: Any, enough: Callable[[Iterable[object]], bool]) -> bool:
    """`enough` says whether one sign will do, or both are needed."""
    if dig(step, "source") != "agent" or step.get("tool_calls"):
        return False
    return enough((dig(step, "observation", "results"), _COMMAND_IN_TEXT(text_of(step.get("message")))))


def _closing_answer(steps: list[Any]) -> int:
    """The index of the main agent's last step, or the end of the list if that step is still at work."""
    for index in reversed(range(len(steps))):
        step = steps[index]
        if dig(step, "source") == "agent" and not _is_sidechain(step):
            works = step.get("tool_calls") and (step.get("observation") or index + 1 < len(steps))
            return len(steps) if works else index
    return len(steps)
