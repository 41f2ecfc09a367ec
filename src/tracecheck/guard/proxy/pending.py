"""What the server has yet to answer. Whoever takes a call out of here must end it, or put it back."""

import threading
from collections import deque
from typing import Any, NamedTuple

from tracecheck._util.values import same_json
from tracecheck.guard.proxy.calls import ProxiedCall
from tracecheck.guard.proxy.requests import RequestId


class OpenRequest(NamedTuple):
    """`task` is the one that it asks about."""

    method: str
    call: ProxiedCall | None = None
    task: str | None = None


class Pending:
    """It is safe across threads. The ids are the client's; the server numbers its own requests apart."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: dict[RequestId, deque[OpenRequest]] = {}
        # The calls that the client is to repeat with more input, each with the state that it must bring.
        self._paused: list[tuple[ProxiedCall, Any]] = []
        self._tasks: dict[str, ProxiedCall] = {}

    def has_requests(self) -> bool:
        return bool(self._requests)

    def would_confuse(self, request_id: RequestId, *, is_call: bool) -> bool:
        """Whether one more request with this id would leave it unclear which response is a call's."""
        with self._lock:
            earlier = self._requests.get(request_id)
            return earlier is not None and (is_call or earlier[0].call is not None)

    def add(self, request_id: RequestId, request: OpenRequest) -> None:
        with self._lock:
            self._requests.setdefault(request_id, deque()).append(request)

    def take(self, request_id: Any) -> OpenRequest | None:
        """JavaScript does not tell 1.0 from 1, and nor does this."""
        with self._lock:
            if type(request_id) not in (int, float, str) or request_id not in self._requests:
                return None
            request = self._requests[request_id].popleft()
            if not self._requests[request_id]:
                del self._requests[request_id]
            return request

    def pause(self, call: ProxiedCall, state: Any) -> None:
        with self._lock:
            self._paused.append((call, state))

    def take_paused(self, repeat: ProxiedCall, state: Any) -> ProxiedCall | None:
        """The call that this one only repeats."""
        with self._lock:
            for index, (call, expected) in enumerate(self._paused):
                is_same = (call.session, call.name, expected) == (repeat.session, repeat.name, state)
                if is_same and same_json(call.args, repeat.args):
                    return self._paused.pop(index)[0]
        return None

    def add_task(self, task: str, call: ProxiedCall) -> None:
        with self._lock:
            self._tasks[task] = call

    def take_task(self, task: str) -> ProxiedCall | None:
        with self._lock:
            return self._tasks.pop(task, None)

    def take_all(self) -> list[ProxiedCall]:
        with self._lock:
            calls = [request.call for some in self._requests.values() for request in some if request.call]
            calls += (*(call for call, _ in self._paused), *self._tasks.values())
            self._requests, self._paused, self._tasks = {}, [], {}
            return calls
