"""Servers differ in what a request may hold. One that refuses a request is asked again for less."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tracecheck.llm import wire
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider

_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_LOWER_LIMITS = (4096, 1024, 256)
_OF_SCHEMA = re.compile(r"response_format|output_config|schema|grammar|structured.output", re.IGNORECASE)
_OF_LIMIT = re.compile(r"max_(completion_|new_|output_)?tokens|context[ _](length|size|window|limit)", re.IGNORECASE)
_UNKNOWN_PARAMETER = re.compile(r"unsupported|not supported|unrecognized|unknown|not permitted", re.IGNORECASE)


class Dialect(NamedTuple):
    limit_parameter: str = "max_tokens"
    has_other_limit: bool = False
    takes_temperature: bool = True
    takes_schema: bool = True

    def fit(self, prompt: Prompt) -> Prompt:
        return prompt._replace(
            temperature=prompt.temperature if self.takes_temperature else None,
            schema=prompt.schema if self.takes_schema else None,
        )


class Rejection(NamedTuple):
    """An HTTP error. `complaint` is the server's own text, and not fit to show."""

    status: int
    complaint: str


Attempt = Callable[[Prompt, Dialect], Reply | NoReply | Rejection]


class Negotiator:
    """Remembers the dialect that worked for each model, but no token limit: that may depend on the prompt's length."""

    def __init__(self, provider: Provider, first_guess: Dialect) -> None:
        self._provider = provider
        self._first_guess = first_guess
        self._learned: dict[str, Dialect] = {}

    def send(self, prompt: Prompt, attempt: Attempt) -> Reply | NoReply:
        dialect = self._learned.get(prompt.model, self._first_guess)
        while isinstance(result := attempt(dialect.fit(prompt), dialect), Rejection):
            plainer = _plainer(dialect.fit(prompt), dialect, result)
            if plainer is None:
                return wire.http_error(self._provider, *result)
            prompt, dialect = plainer
        if isinstance(result, Reply):
            self._learned[prompt.model] = dialect
        return result


def _plainer(sent: Prompt, dialect: Dialect, rejection: Rejection) -> tuple[Prompt, Dialect] | None:
    """Each step gives something up for good, so the steps end."""
    status, complaint = rejection
    without_schema = (sent, dialect._replace(takes_schema=False)) if sent.schema else None
    if without_schema and status in (400, 422, 500, 501) and _OF_SCHEMA.search(complaint):
        return without_schema
    if status not in (400, 422):
        return None
    if sent.temperature is not None and "temperature" in complaint:
        return sent, dialect._replace(takes_temperature=False)
    lower = next((limit for limit in _LOWER_LIMITS if limit < sent.max_tokens), None)
    too_high = lower and _OF_LIMIT.search(complaint)
    may_rename = dialect.has_other_limit and dialect.limit_parameter in complaint
    if may_rename and (not too_high or _UNKNOWN_PARAMETER.search(complaint)):
        return sent, dialect._replace(limit_parameter=_OTHER_LIMIT[dialect.limit_parameter], has_other_limit=False)
    if lower and too_high:
        return sent._replace(max_tokens=lower), dialect
    # Not every server says what it objects to.
    return without_schema
