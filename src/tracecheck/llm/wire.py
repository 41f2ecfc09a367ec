"""What the two APIs share: a deadline on each exchange, and failures put in our own words."""

import json
import re
import time
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, Protocol

from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider

# The SDKs want a key even for a server that does not, and without one Anthropic's goes looking for other credentials.
NO_KEY = "no-key"
REFUSED = NoReply("refusal", "the model declined to answer")
_MAX_BODY_BYTES = 16 * 2**20
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)

# On the clock of time.monotonic. Each call has a thread, and so a value, of its own.
deadline: ContextVar[float] = ContextVar("deadline")


class Api(Protocol):
    def send(self, model: str, prompt: Prompt) -> Reply | NoReply:
        """Raises TimeoutError once the deadline has passed."""


def seconds_left() -> float:
    left = deadline.get() - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def keep_to_deadline(request: Any) -> None:
    """A hook on every HTTP attempt: an SDK would give each retry the whole timeout, and retry for nobody."""
    request.extensions["timeout"] = dict.fromkeys(("connect", "read", "write", "pool"), seconds_left())


def read_json(chunks: Iterable[bytes]) -> object:
    """None if the body is not JSON of a sane size. A read timeout alone never ends a body that trickles."""
    body = bytearray()
    for chunk in chunks:
        seconds_left()
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            return None
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def sendable(text: str) -> str:
    """A trace may hold half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def text_of(blocks: list[object]) -> str:
    """Thinking and other blocks are not part of the answer."""
    texts = []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
    return "".join(texts)


def token_count(usage: object, name: str) -> int | None:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and count >= 0 else None


def not_a_reply(provider: Provider) -> NoReply:
    return NoReply("error", f"the server's answer is not a reply of the {provider.name} API")


def unreachable(provider: Provider) -> NoReply:
    # The SDKs report a deadline that passed as a failed connection.
    seconds_left()
    hint = (
        f"check {provider.url_variable} and that the server is up" if provider.has_own_server else "check the network"
    )
    return NoReply("error", f"the connection failed: {hint}")


def http_error(provider: Provider, status: int, body: str) -> NoReply:
    """Nothing of the body is repeated, since servers echo keys and prompts in it."""
    if _NO_CREDIT.search(body):
        meaning = "the account has no credit left"
    elif status == 413 or _TOO_LONG.search(body):
        meaning = "the prompt is too long for the model"
    elif status in (401, 403):
        meaning = f"access was denied: check {provider.key_variables[0]}"
    elif status == 404:
        meaning = f"no such model or endpoint: check the model's name and {provider.url_variable}"
    elif status == 429:
        meaning = "the rate limit was reached"
    else:
        meaning = "the server failed" if status >= 500 else "the server rejected the request"
    return NoReply("error", f"HTTP {status}: {meaning}")
