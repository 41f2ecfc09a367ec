"""The steps of one ATIF trajectory, and of the subagents that it embeds."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.atif.results import StepResults
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import SHAPE_ERRORS, expect, list_at, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

SUBAGENT_ELSEWHERE = "a subagent's steps are in another file, and are not part of this run"
COPIED = "this trajectory continues an earlier one, whose copied steps are not counted"
CALLS_IN_TEXT = "this trajectory keeps its commands in message text, not in tool_calls"
_COMMAND_IN_TEXT = re.compile(r'"keystrokes"|<keystrokes|<function=|```mswea_bash_command').search


class Steps:
    def __init__(self, run: Recorder, at: Origin, trajectory: Any, *, nested: bool) -> None:
        self._run, self._at, self._nested = run, at, nested
        self._steps = list_at(trajectory, "steps")
        self._model = dig(trajectory, "agent", "model_name")
        self._splits_responses = dig(trajectory, "agent", "name") == "claude-code"
        self._children = dict(enumerate(trajectory.get("subagent_trajectories") or ()))
        self._child_ids = {dig(child, "trajectory_id"): index for index, child in self._children.items()}
        self._results = StepResults(run)
        self._continuations: set[int] = set()
        self.totals_overcount = False

    def push(self) -> None:
        steps = self._steps
        if not any(dig(step, "tool_calls") for step in steps) and any(map(_acts_in_text, steps)):
            self._run.lacks("tool_calls", CALLS_IN_TEXT)
            self._run.file.warn(self._at.line, CALLS_IN_TEXT)
        # Subagents that no call places go before the closing answer, so that the last turn is the main agent's.
        last = _closing_answer(steps)
        late = [index for index in range(last, len(steps)) if _is_sidechain(steps[index])]
        for index in (*range(last), *late):
            self._push_step(index)
        for index in list(self._children):
            self._push_child(index)
        for index in range(last, len(steps)):
            if not _is_sidechain(steps[index]):
                self._push_step(index)

    def _push_step(self, index: int) -> None:
        step, at = self._steps[index], self._at.inside(f"/steps/{index}")
        try:
            self._read_step(index, at, step)
        except SHAPE_ERRORS as error:
            self._run.reject(at, step, error)

    def _read_step(self, index: int, at: Origin, step: Any) -> None:
        run, source = self._run, step["source"]
        results = (step.get("observation") or {}).get("results") or []
        references = [ref for result in results for ref in result.get("subagent_trajectory_ref") or ()]
        copied = step.get("is_copied_context")
        if source == "agent":
            if not copied and index not in self._continuations:
                self._push_turn(index, at, step)
        elif source == "user" and not self._nested and not _is_sidechain(step):
            run.user(at, text_of(step.get("message")))
        elif source in ("user", "system"):
            run.system(at, text_of(step.get("message")))
        else:
            run.unread(at, source, step)
        if copied:
            self.totals_overcount = True
            run.file.warn(at.line, COPIED)
            return
        if source == "system" and not self._nested and not _is_sidechain(step):
            change = dig(step, "extra", "context_management", "type")
            if change == "compaction" or (change is None and references):
                run.compaction(at)
        calls = self._push_calls(at, step.get("tool_calls"))
        for reference in references:
            self._follow(reference)
        if calls or results:
            self._results.answer_step(at, calls, results, step.get("extra"))

    def _push_turn(self, index: int, at: Origin, step: Any) -> None:
        count = step.get("llm_call_count")
        expect(count, int, "llm_call_count")
        if count == 0:
            return
        metrics = step.get("metrics") or {}
        text, read, written = (
            text_of(step.get("message")),
            metrics.get("prompt_tokens"),
            metrics.get("completion_tokens"),
        )
        if self._splits_responses and read and (rest := self._rest_of_response(index)):
            text = "\n".join(filter(None, [text, *(text_of(part.get("message")) for part in rest)]))
            written = max(token_count(part["metrics"].get("completion_tokens")) or 0 for part in (step, *rest))
        if count:
            self._run.unshown_turns(at, count - 1, 0)
        self._run.turn(at, text, step.get("model_name") or self._model, read, written)

    def _rest_of_response(self, first: int) -> list[Any]:
        """Early conversions of Claude Code logs made a step of each line, with the response's usage on every one."""
        steps, end = self._steps, first + 1
        while end < len(steps) and _request_of(steps[end]) == _request_of(steps[first]):
            self._continuations.add(end)
            self.totals_overcount = True
            end += 1
        return steps[first + 1 : end]

    def _push_calls(self, at: Origin, requests: Any) -> list[Call]:
        expect(requests, list, "tool_calls")
        calls = []
        for inner, request in at.each("/tool_calls", requests or []):
            try:
                tool, args = request["function_name"], request.get("arguments")
                calls.append(self._run.call(inner, tool, args, request.get("tool_call_id")))
            except SHAPE_ERRORS as error:
                self._run.reject(inner, request, error)
        return calls

    def _follow(self, reference: Any) -> None:
        key = reference.get("trajectory_id")
        if key is None or key not in self._child_ids:
            self._run.file.warn(self._at.line, SUBAGENT_ELSEWHERE)
        elif self._child_ids[key] in self._children:
            self._push_child(self._child_ids[key])

    def _push_child(self, index: int) -> None:
        child, at = self._children.pop(index), self._at.inside(f"/subagent_trajectories/{index}")
        try:
            Steps(self._run, at, child, nested=True).push()
        except SHAPE_ERRORS as error:
            self._run.reject(at, child, error)


def _is_sidechain(step: Any) -> bool:
    return bool(dig(step, "extra", "is_sidechain"))


def _request_of(step: Any) -> tuple[Any, ...]:
    usage = dig(step, "metrics")
    sizes = dig(usage, "prompt_tokens"), dig(usage, "cached_tokens")
    return dig(step, "source"), dig(step, "model_name"), _is_sidechain(step), sizes


def _acts_in_text(step: Any) -> bool:
    if dig(step, "source") != "agent":
        return False
    return bool(dig(step, "observation", "results") or _COMMAND_IN_TEXT(text_of(step.get("message"))))


def _closing_answer(steps: list[Any]) -> int:
    """The index of the main agent's last step, or the end of the list if that step is still at work."""
    for index in reversed(range(len(steps))):
        step = steps[index]
        if dig(step, "source") == "agent" and not _is_sidechain(step):
            works = step.get("tool_calls") and (step.get("observation") or index + 1 < len(steps))
            return len(steps) if works else index
    return len(steps)
