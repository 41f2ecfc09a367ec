"""The model's replies in a Copilot CLI session, and their usage, which other events hold."""

from typing import Any

from tracecheck._util.values import dig, first
from tracecheck.formats.copilot.calls import CopilotCalls
from tracecheck.formats.messages.stops import is_cut_short
from tracecheck.formats.shared.leftovers import spoken
from tracecheck.trace.malformed import expect, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens")
_FETCHES = frozenset({"read_agent", "read_bash", "read_powershell"})


class CopilotReplies:
    """A response may be split over several messages, and its usage may come before or after them."""

    def __init__(self, run: Recorder, calls: CopilotCalls) -> None:
        self.model: Any = None
        self.has_answered = self.is_cut_short = False
        self._run = run
        self._calls = calls
        self._held: list[tuple[Origin, dict[str, Any]]] = []
        self._usage: dict[str | None, tuple[Origin, dict[str, Any]]] = {}
        self._last_id: Any = None
        # Requests, and then _COUNTS, as of the last exit.
        self._totals = [0, 0, 0, 0]
        self._turns_at_exit = 0

    def message(self, at: Origin, data: dict[str, Any]) -> None:
        expect(data.get("toolRequests"), list, "toolRequests")
        if self._held and (_id_of(data) is None or _id_of(data) != _id_of(self._held[0][1])):
            self.release()
        self._held.append((at, data))

    def usage(self, at: Origin, usage: dict[str, Any]) -> None:
        call_id = usage.get("apiCallId")
        if call_id is not None and call_id == self._last_id:
            return
        if self._held and call_id is not None and self._held[0][1].get("apiCallId") not in (None, call_id):
            self.release()
        earlier = self._usage.get(at.agent)
        if earlier and (call_id is None or call_id != earlier[1].get("apiCallId")):
            self.release()
            self._tell_unclaimed(at.agent)
        self._usage[at.agent] = (at, usage)

    def release(self) -> None:
        if not self._held:
            return
        run, held, self._held = self._run, self._held, []
        at, data = held[0]
        requests = [one for at, data in held for one in at.each("/data/toolRequests", data.get("toolRequests") or [])]
        texts = [spoken(run, at, data.get("content"), "assistant") for at, data in held]
        self._calls.record_unstarted(at.agent)
        if not self._is_made_up(data):
            _, usage = self._usage.pop(at.agent, (at, {}))
            written = usage.get("outputTokens") or max(token_count(data.get("outputTokens")) or 0 for _, data in held)
            model = data.get("model") or usage.get("model") or (None if at.agent else self.model)
            text, read = "\n".join(filter(None, texts)), usage.get("inputTokens") or None
            run.turn(at, text, model, read, written or None, usage.get("cacheReadTokens"))
            self._last_id = data.get("apiCallId")
            if at.agent is None:
                self.has_answered, self.is_cut_short = not requests, is_cut_short(usage.get("finishReason"))
        for inner, request in requests:
            self._calls.request(inner, request)

    def shut_down(self, data: dict[str, Any]) -> None:
        """Some versions count from the start of the session, and others from where it was last resumed."""
        models = (data.get("modelMetrics") or {}).values()
        paths = [("requests", "count"), *(("usage", key) for key in _COUNTS)]
        totals = [sum(token_count(dig(model, *path)) or 0 for model in models) for path in paths]
        is_whole = totals[0] >= self._run.turns
        self._turns_at_exit = self._run.turns if totals[0] else self._turns_at_exit
        self._totals = totals if is_whole else [one + other for one, other in zip(self._totals, totals, strict=True)]

    def finish(self) -> None:
        self.release()
        is_outdated = self._run.turns > self._turns_at_exit
        for agent in () if self.has_answered else list(self._usage):
            self._tell_unclaimed(agent)
        requests, *counts = self._totals
        if requests >= self._run.turns > 0 and not is_outdated:
            self._run.totals(self._run.last, *counts)

    def _tell_unclaimed(self, agent: str | None) -> None:
        if agent in self._usage:
            at, usage = self._usage.pop(agent)
            self._run.turn(at, "", usage.get("model"), *map(usage.get, _COUNTS))

    def _is_made_up(self, data: dict[str, Any]) -> bool:
        """The CLI fetches the result of background work itself, and records that as a reply."""
        if self._last_id is None or _id_of(data) or data.get("content") or not data.get("toolRequests"):
            return False
        return all(request.get("name") in _FETCHES for request in data["toolRequests"])


def _id_of(message: dict[str, Any]) -> Any:
    return first(message, "apiCallId", "requestId")
