"""ADK's eval sets and their results. Each case is a run, kept as a session or as a list of invocations."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.adk.events import AdkRun, Fields
from tracecheck.formats.adk.spelling import in_snake_case
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.steps.reader import StepReader
from tracecheck.inputs.documents import Record
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_PER_INVOCATION = "eval_metric_result_per_invocation"
_BODY = ("conversation", "session_details", _PER_INVOCATION)
_INVOCATION_KEYS = KnownKeys(
    "invocation_id user_content final_response intermediate_data creation_timestamp duration model_duration"
    " tool_duration rubrics app_details"
)
_DATA_KEYS = KnownKeys("invocation_events tool_uses tool_responses intermediate_responses")
_AGENT = "agent"


class AdkReader(StepReader):
    def read(self, at: Origin, record: Any) -> None:
        cases = None if type(record) is not dict or "author" in record else _cases_in(at, record)
        if cases is None:
            super().read(at, record)
            return
        self.finish()
        read_each(self.file, cases, self._read_case)

    def _read_case(self, at: Origin, case: Fields) -> None:
        meta = other_keys(in_snake_case(case), _BODY)
        if meta.get("conversation_scenario") and not case.get("conversation"):
            self.file.warn(at.line, "an eval case that has only a scenario holds no run")
            return
        run = AdkRun(self.file.open_run(at, meta.get("eval_id"), meta))
        try:
            session_at, session = _child(at, case, "session_details")
            events = _items(session_at, session or {}, "events")
            if not events:
                results = [_child(*result, "actual_invocation") for result in _items(at, case, _PER_INVOCATION)]
                invocations = results or _items(at, case, "conversation")
                events = [event for one in invocations for event in _events_of(run.run, *one)]
            run.look_ahead([event for _, event in events])
            for event_at, event in events:
                run.take(event_at, event)
                if event.get("unanswered"):
                    run.run.result_without_outcome(event_at, None, None)
            account_for_keys(run.run, at, meta, (), [event for _, event in events])
        finally:
            run.close()


def _cases_in(at: Origin, record: Fields) -> list[Record] | None:
    keys = in_snake_case(record)
    if _PER_INVOCATION in keys:
        return [(at, record)]
    return next((_items(at, record, key) for key in ("eval_cases", "eval_case_results") if key in keys), None)


def _child(at: Origin, holder: Fields, key: str) -> Record:
    """Under either spelling of the key."""
    spelt = next((one for one in holder if key in in_snake_case({one: ""})), key)
    return at.inside(f"/{spelt}"), holder.get(spelt)


def _items(at: Origin, holder: Fields, key: str) -> list[Record]:
    at, items = _child(at, holder, key)
    return list(at.each("", items or []))


def _events_of(run: Recorder, at: Origin, raw: Fields) -> Iterator[Record]:
    invocation = in_snake_case(raw)
    run.account(at, invocation, _INVOCATION_KEYS)
    yield at, {"author": "user", "content": invocation["user_content"]}
    data_at, data = _child(at, raw, "intermediate_data")
    listed = in_snake_case(data)
    run.account(data_at, listed, _DATA_KEYS)
    author, final = _AGENT, invocation.get("final_response")
    events = _items(data_at, data or {}, "invocation_events")
    for index, (event_at, event) in enumerate(events):
        author = event["author"]
        if final and index == len(events) - 1 and not dig(event, "content", "parts"):
            event, final = event | {"content": final}, None  # it keeps the usage of the final response
        yield event_at, event
    if listed.get("tool_uses") or listed.get("intermediate_responses"):
        run.lacks("model_calls", "this eval case lists its calls without their turns")
        run.aside(data_at, "an intermediate response", listed.get("intermediate_responses"))
        yield from _listed_calls(run, data_at, data)
    if final:
        yield at, {"author": author, "content": final}


def _listed_calls(run: Recorder, at: Origin, data: Fields) -> Iterator[Record]:
    responses = _items(at, data, "tool_responses")
    if not responses:
        run.lacks("tool_outputs", "this eval case lists its calls without their results")
    for call_at, call in _items(at, data, "tool_uses"):
        yield call_at, {"author": _AGENT, "content": {"parts": [{"function_call": call}]}, "unanswered": not responses}
    for response_at, response in responses:
        yield response_at, {"author": _AGENT, "content": {"parts": [{"function_response": response}]}}
