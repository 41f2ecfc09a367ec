"""Asking models: from the cache if possible, otherwise within the limits on time, calls and concurrency.

Every thread here is a daemon, so that Ctrl-C ends the process while a call hangs.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from tracecheck._util.workers import Workers
from tracecheck.llm import wire
from tracecheck.llm.cache import ReplyCache, cache_key
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider, check_model, hide_access, split_model
from tracecheck.llm.replies import without_thinking
from tracecheck.llm.settings import ModelSettings

# Timers overflow on much more.
_LONGEST_TIMEOUT = 7 * 24 * 3600

# Whether the asker can do anything with a reply that is whole.
Usable = Callable[[Reply], bool]


def _has_answer(reply: Reply) -> bool:
    return bool(without_thinking(reply.text))


@dataclass(slots=True)
class _Flight:
    """One call, which all who ask the same prompt meanwhile share."""

    timeout: float
    started: threading.Event = field(default_factory=threading.Event)
    landed: threading.Event = field(default_factory=threading.Event)
    result: Reply | NoReply = field(default=NoReply("error", "the call was interrupted"))


class Models:
    """Safe to share between threads."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._cache = ReplyCache(settings.cache_dir)
        self._slots = threading.Semaphore(settings.concurrency)
        self._lock = threading.Lock()
        self._flights: dict[str, _Flight] = {}
        self._calls = 0
        self._warnings: list[str] = []
        self._warnings_taken = 0
        self._apis_lock = threading.Lock()
        self._apis: dict[Provider, wire.Api] = {}

    def ask(self, prompt: Prompt, timeout: float, usable: Usable = _has_answer) -> Reply | NoReply:
        """Never raises. The seconds of `timeout` cover all retries, but not the wait for a turn or the SDK's import.

        A reply that is cut off or not `usable` is returned, but never cached.
        """
        try:
            return self._ask_once_for_all(
                prompt, min(timeout, _LONGEST_TIMEOUT), lambda reply: not reply.truncated and usable(reply)
            )
        except Exception as error:
            return _crashed(error)

    def ask_all(self, prompts: Iterable[Prompt], timeout: float, usable: Usable = _has_answer) -> list[Reply | NoReply]:
        """Side by side, each with its own `timeout`. The results are in the order of the prompts."""
        workers = Workers(self._settings.concurrency)
        try:
            futures = [workers.submit(partial(self.ask, prompt, timeout, usable)) for prompt in prompts]
            return [future.result() for future in futures]
        finally:
            workers.close()

    def take_warnings(self) -> list[str]:
        """Each warning is given once."""
        with self._lock:
            fresh, self._warnings_taken = self._warnings[self._warnings_taken :], len(self._warnings)
        return fresh

    def _ask_once_for_all(self, prompt: Prompt, timeout: float, usable: Usable) -> Reply | NoReply:
        key, mine = cache_key(prompt), _Flight(timeout)
        while (other := self._flights.setdefault(key, mine)) is not mine:
            other.started.wait()
            if not other.landed.wait(timeout):
                return _timed_out(timeout)
            if timeout <= other.timeout or other.result != _timed_out(other.timeout):
                return other.result
        try:
            mine.result = self._cached(prompt, usable) or self._fetch(key, prompt, mine, usable)
        finally:
            del self._flights[key]
            mine.landed.set()
            mine.started.set()
        return mine.result

    def _cached(self, prompt: Prompt, usable: Usable) -> Reply | None:
        """Earlier releases cached useless replies too. Offline, one of those says more than a miss would."""
        useless = None
        for reply in self._cache.replies_to(prompt):
            if usable(reply):
                return reply
            useless = useless or reply
        return useless if self._settings.offline else None

    def _fetch(self, key: str, prompt: Prompt, flight: _Flight, usable: Usable) -> Reply | NoReply:
        if self._settings.offline:
            return NoReply("cache_miss", "the reply is not in the cache, and --offline allows no call")
        try:
            check_model(prompt.model, needs_access=True)
        except ValueError as error:
            return NoReply("error", str(error))
        if not self._count_call():
            return NoReply("call_cap", f"the cap on model calls ({self._settings.max_calls}) was reached")
        provider, model = split_model(prompt.model)
        api = self._api(provider)
        with self._slots:
            flight.started.set()
            result = _send_within(flight.timeout, api, model, prompt)
        if isinstance(result, Reply):
            result = result._replace(text=hide_access(result.text))
            if usable(result):
                self._store(key, result)
        return result

    def _count_call(self) -> bool:
        with self._lock:
            self._calls += 1
            return self._calls <= self._settings.max_calls

    def _api(self, provider: Provider) -> wire.Api:
        with self._apis_lock:
            if provider not in self._apis:
                self._apis[provider] = _load_api(provider)
            return self._apis[provider]

    def _store(self, key: str, reply: Reply) -> None:
        try:
            self._cache.put(key, reply)
        except OSError as error:
            warning = f"cannot write the cache {self._settings.cache_dir}: {error.strerror}; a rerun will ask again"
            with self._lock:
                if warning not in self._warnings:
                    self._warnings.append(warning)


def _load_api(provider: Provider) -> wire.Api:
    if provider.name == "anthropic":
        from tracecheck.llm.anthropic_api import AnthropicApi

        return AnthropicApi(provider)
    from tracecheck.llm.openai_api import OpenAIApi

    return OpenAIApi(provider)


def _send_within(timeout: float, api: wire.Api, model: str, prompt: Prompt) -> Reply | NoReply:
    """The call has its own thread, since no socket timeout covers a name lookup or the pause before a retry."""
    outcome: queue.SimpleQueue[Reply | NoReply] = queue.SimpleQueue()
    deadline = time.monotonic() + timeout

    def send() -> None:
        wire.deadline.set(deadline)
        try:
            outcome.put(api.send(model, prompt))
        except Exception as error:
            outcome.put(_timed_out(timeout) if time.monotonic() >= deadline else _crashed(error))

    threading.Thread(target=send, daemon=True).start()
    try:
        return outcome.get(timeout=timeout)
    except queue.Empty:
        return _timed_out(timeout)


def _timed_out(timeout: float) -> NoReply:
    return NoReply("timeout", f"no reply within {timeout:g} s")


def _crashed(error: Exception) -> NoReply:
    # An exception's message may hold the URL or a header.
    return NoReply("error", f"the call failed with {type(error).__name__}")
