"""From the client: what goes on to the server, and what is refused."""

from typing import Any, NamedTuple

from tracecheck._util.values import dig
from tracecheck.guard.proxy.calls import GuardedCalls
from tracecheck.guard.proxy.notices import Notices
from tracecheck.guard.proxy.pending import OpenRequest, Pending
from tracecheck.guard.proxy.replies import refusal
from tracecheck.guard.proxy.requests import CALL, ClientMessage, RequestId, is_id, read_line
from tracecheck.guard.proxy.results import CallEnding
from tracecheck.guard.proxy.splicing import as_bytes


class Routed(NamedTuple):
    """Either may be empty."""

    to_server: bytes
    to_client: bytes = b""


class Outbound:
    def __init__(self, calls: GuardedCalls, pending: Pending, notices: Notices) -> None:
        self._calls = calls
        self._pending = pending
        self._notices = notices

    def route(self, line: bytes) -> Routed:
        messages, is_batch = read_line(line)
        judged = [(message, self._objection(message)) for message in messages]
        if not any(reason for _, reason in judged):
            return Routed(line)
        passed = [message.text for message, reason in judged if not reason]
        replies = [reply for message, reason in judged if reason and (reply := refusal(message, reason))]
        return Routed(_as_line(passed, is_batch), _as_line(replies, is_batch))

    def _objection(self, message: ClientMessage) -> str:
        """If there is none, the message counts as sent."""
        body = message.body or {}
        method, params = body.get("method"), body.get("params")
        is_request = method is not None and is_id(body.get("id"))
        if message.flaw:
            return self._unchecked(message.flaw)
        if is_request and self._pending.would_confuse(body["id"], is_call=method == CALL):
            return self._unchecked("its id is that of a request which is still open")
        if method == CALL:
            return self._objection_to_call(body["id"], body["params"])
        if is_request:
            task = dig(params, "taskId")
            self._pending.add(body["id"], OpenRequest(body["method"], task=task if type(task) is str else None))
        elif method == "notifications/cancelled":
            request = self._pending.take(dig(params, "requestId"))
            if request is not None and request.call is not None:
                self._calls.put_off(request.call, self._calls.end(request.call, CallEnding()))
        return ""

    def _objection_to_call(self, request_id: RequestId, params: dict[str, Any]) -> str:
        call, state = self._calls.call_in(params), params.get("requestState")
        may_be_repeat = state is not None or params.get("inputResponses") is not None
        if may_be_repeat and (first := self._pending.take_paused(call, state)):
            call = first
        elif not (decision := self._calls.attempt(call)).allowed:
            return decision.reason
        self._pending.add(request_id, OpenRequest(CALL, call))
        return ""

    def _unchecked(self, flaw: str) -> str:
        """`on_error` does not apply: the guard has not failed, and the message may hide any call."""
        if self._calls.policy().settings.mode == "log":
            self._notices.say(f"tracecheck is in log mode; enforcing, it would refuse a message: {flaw}")
            return ""
        reason = f"tracecheck cannot check this message, so the server did not get it: {flaw}"
        self._notices.say(reason)
        return reason


def _as_line(texts: list[str], is_batch: bool) -> bytes:
    if not texts:
        return b""
    return as_bytes(f"[{','.join(texts)}]\n" if is_batch else f"{texts[0]}\n")
