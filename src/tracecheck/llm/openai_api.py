"""OpenAI's chat completions API, as OpenAI and compatible servers speak it."""

from functools import partial
from typing import Any

import openai

from tracecheck.llm import wire
from tracecheck.llm.dialect import Dialect, Negotiator, Rejection
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider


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
        limit_parameter = "max_tokens" if provider.has_own_server else "max_completion_tokens"
        self._negotiator = Negotiator(provider, Dialect(limit_parameter, has_other_limit=True))

    def send(self, model: str, prompt: Prompt) -> Reply | NoReply:
        return self._negotiator.send(prompt, partial(self._attempt, model))

    def _attempt(self, model: str, prompt: Prompt, dialect: Dialect) -> Reply | NoReply | Rejection:
        try:
            with self._completions.create(**_request(model, prompt, dialect)) as response:
                body = wire.read_json(response.iter_bytes())
        except openai.APIStatusError as error:
            return Rejection(error.status_code, error.message)
        except openai.APIConnectionError:
            return wire.unreachable(self._provider)
        return _reply(body) or wire.not_a_reply(self._provider)


def _request(model: str, prompt: Prompt, dialect: Dialect) -> dict[str, Any]:
    turns = [("system", prompt.system), *prompt.messages] if prompt.system else list(prompt.messages)
    request: dict[str, Any] = {
        "model": model,
        "messages": [{"role": role, "content": wire.sendable(text)} for role, text in turns],
        dialect.limit_parameter: prompt.max_tokens,
    }
    if prompt.temperature is not None:
        request["temperature"] = prompt.temperature
    if prompt.schema:
        wanted = {"name": "reply", "schema": prompt.schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return request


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
