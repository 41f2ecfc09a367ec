"""OpenAI's chat completions API, as OpenAI and compatible servers speak it."""

from typing import Any, NamedTuple

import openai

from tracecheck.llm import wire
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider

_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class _Dialect(NamedTuple):
    limit_parameter: str
    takes_temperature: bool = True


class OpenAIApi:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client = openai.OpenAI(
            api_key=provider.key or wire.NO_KEY,
            base_url=provider.base_url,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [wire.keep_to_deadline]}),
        )
        self._completions = self._client.chat.completions.with_streaming_response
        # OpenAI's reasoning models reject max_tokens, while Ollama silently ignores max_completion_tokens.
        self._first_guess = _Dialect("max_tokens" if provider.has_own_server else "max_completion_tokens")
        self._learned: dict[str, _Dialect] = {}

    def send(self, model: str, prompt: Prompt) -> Reply | NoReply:
        dialect = self._learned.get(model, self._first_guess)
        tried = set()
        while True:
            tried.add(dialect)
            try:
                with self._completions.create(**_request(model, prompt, dialect)) as response:
                    body = wire.read_json(response.iter_bytes())
            except openai.APIStatusError as error:
                if error.status_code in (400, 422):
                    dialect = _adapted(dialect, error.message)
                if dialect in tried:
                    return wire.http_error(self._provider, error.status_code, error.message)
            except openai.APIConnectionError:
                return wire.unreachable(self._provider)
            else:
                self._learned[model] = dialect
                return _reply(body) or wire.not_a_reply(self._provider)


def _request(model: str, prompt: Prompt, dialect: _Dialect) -> dict[str, Any]:
    turns = [("system", prompt.system), *prompt.messages] if prompt.system else list(prompt.messages)
    request: dict[str, Any] = {
        "model": model,
        "messages": [{"role": role, "content": wire.sendable(text)} for role, text in turns],
        dialect.limit_parameter: prompt.max_tokens,
    }
    if prompt.temperature is not None and dialect.takes_temperature:
        request["temperature"] = prompt.temperature
    return request


def _adapted(dialect: _Dialect, complaint: str) -> _Dialect:
    if dialect.takes_temperature and "temperature" in complaint:
        return dialect._replace(takes_temperature=False)
    if dialect.limit_parameter in complaint:
        return dialect._replace(limit_parameter=_OTHER_LIMIT[dialect.limit_parameter])
    return dialect


def _reply(body: object) -> Reply | NoReply | None:
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_], **rest}:
            if message.get("refusal") or choice.get("finish_reason") == "content_filter":
                return wire.REFUSED
            content = message.get("content") or ""
            text = wire.text_of(content) if isinstance(content, list) else content
            if isinstance(text, str):
                return Reply(
                    text,
                    wire.token_count(rest.get("usage"), "prompt_tokens"),
                    wire.token_count(rest.get("usage"), "completion_tokens"),
                    truncated=choice.get("finish_reason") == "length",
                )
    return None
