"""A crew's output is one run, in which each task has the messages of its agent."""

from typing import Any

from tracecheck._util.values import decoded, dig, first, other_keys, same_json
from tracecheck.formats.base import Reader
from tracecheck.formats.messages.content import request_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.usage import cached_in, tokens_of
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.malformed import list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_ANSWER_KEYS = "raw pydantic json_dict"
_CREW_KEYS = KnownKeys(f"{_ANSWER_KEYS} tasks_output token_usage")
_TASK_KEYS = KnownKeys(f"{_ANSWER_KEYS} messages tool_failures description name summary expected_output")
_DELEGATIONS = ("delegate_work_to_coworker", "ask_question_to_coworker")


class CrewReader(Reader):
    accounts_for_all = True

    def read(self, at: Origin, record: Any) -> None:
        is_crew = "tasks_output" in record
        tasks = list(at.each("/tasks_output", list_at(record, "tasks_output"))) if is_crew else [(at, record)]
        conversation = Conversation(
            run := self.file.open_run(at, None, other_keys(record, ("tasks_output", "messages")))
        )
        try:
            # No agent of a crew is the main one, unless it is alone.
            has_several = len({_agent_of(task) for _, task in tasks}) > 1
            earlier: dict[str, list[Any]] = {}
            for inner, task in tasks:
                agent = _agent_of(task)
                _read_task(conversation, run, inner.by(agent) if has_several else inner, task, earlier.get(agent, []))
                earlier[agent] = task.get("messages") or []
            if is_crew:
                account_quietly(run, at, record, _CREW_KEYS)
            _read_usage(run, at, first(record, "token_usage", "usage_metrics"))
        finally:
            conversation.close(run)


def _agent_of(task: dict[str, Any]) -> str:
    return str(first(task, "agent", "agent_role") or "").strip()


def _read_task(conversation: Conversation, run: Recorder, at: Origin, task: dict[str, Any], earlier: list[Any]) -> None:
    """An agent that has several tasks may have kept the messages of the `earlier` one."""
    answer, messages = task["raw"], task.get("messages") or []
    if not messages:
        for aspect in CONTENT:
            run.lacks(aspect, "a task's output holds no messages", "Use a CrewAI that saves them, or its spans.")
    start = len(earlier) if len(messages) > len(earlier) and messages[: len(earlier)] == earlier else 0
    failures, failed = list(task.get("tool_failures") or ()), set()
    outputs = {dig(message, "tool_call_id"): dig(message, "content") for message in messages}
    for inner, message in list(at.each("/messages", messages))[start:]:
        for call in map(request_of, dig(message, "tool_calls") or ()):
            if call.tool in _DELEGATIONS:
                run.lacks_subagent()
            if _take_failure(failures, call.tool, call.args, str(outputs.get(call.id))):
                failed.add(call.id)
        if dig(message, "tool_call_id") in failed:
            failed.remove(message["tool_call_id"])
            message = {**message, "is_error": True}
        conversation.read([(inner, message)])
    if answer and not conversation.has_finished_turn:
        conversation.read([(at.inside("/raw"), {"role": "assistant", "content": answer})])
    else:
        run.aside(at, "a task's output", answer)
    account_quietly(run, at, task, _TASK_KEYS)


def _take_failure(failures: list[Any], tool: Any, args: Any, output: str) -> bool:
    """A failure names no call, and the same call may have succeeded another time, so its text must show too."""
    for failure in failures:
        is_same = failure.get("tool_name") == tool and same_json(failure.get("tool_args"), decoded(args))
        if is_same and (dig(failure, "failure", "message") or "") in output:
            failures.remove(failure)
            return True
    return False


def _read_usage(run: Recorder, at: Origin, usage: Any) -> None:
    if type(usage) is dict:
        if (usage.get("successful_requests") or 0) > run.turns:
            run.lacks("model_calls", "its usage counts more requests than its messages show")
        run.totals(at, *tokens_of(usage), cached_in(usage))
