"""Anthropic's messages API. Its SDK has no temperature parameter, so a prompt's is not sent."""

from functools import partial
from typing import Any

import anthropic
from anthropic.types import OutputConfigParam

from tracecheck.llm import wire
from tracecheck.llm.dialect import Dialect, Negotiator, Rejection
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.providers import Provider


class AnthropicApi:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._client = anthropic.Anthropic(
            api_key=provider.key or wire.NO_KEY,
            base_url=provider.base_url,
            http_client=anthropic.DefaultHttpxClient(event_hooks={"request": [wire.keep_to_deadline]}),
        )
        self._messages = self._client.messages.with_streaming_response
        self._negotiator = Negotiator(provider, Dialect(takes_temperature=False))

    def send(self, model: str, prompt: Prompt) -> Reply | NoReply:
        return self._negotiator.send(prompt, partial(self._attempt, model))

    def _attempt(self, model: str, prompt: Prompt, _: Dialect) -> Reply | NoReply | Rejection:
        turns: list[Any] = [{"role": role, "content": wire.sendable(text)} for role, text in prompt.messages]
        try:
            with self._messages.create(
                model=model,
                system=wire.sendable(prompt.system) if prompt.system else anthropic.omit,
                messages=turns,
                max_tokens=prompt.max_tokens,
                output_config=_output_config(prompt.schema) if prompt.schema else anthropic.omit,
                # Without a timeout of ours, the SDK refuses a large max_tokens.
                timeout=wire.seconds_left(),
            ) as response:
                body = wire.read_json(response.iter_bytes())
        except anthropic.APIStatusError as error:
            return Rejection(error.status_code, error.message)
        except anthropic.APIConnectionError:
            return wire.unreachable(self._provider)
        return _reply(body) or wire.not_a_reply(self._provider)


def _output_config(schema: dict[str, Any]) -> OutputConfigParam:
    """The API takes no bounds such as `maximum`; the SDK moves them into the description."""
    return {"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}}


def _reply(body: object) -> Reply | NoReply | None:
    match body:
        case {"stop_reason": "refusal"}:
            return wire.REFUSED
        case {"content": list(blocks), **rest}:
            return Reply(
                wire.text_of(blocks),
                _input_tokens(rest.get("usage")),
                wire.token_count(rest.get("usage"), "output_tokens"),
                truncated=rest.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"),
            )
    return None


def _input_tokens(usage: object) -> int | None:
    """This API counts the cached part of a prompt apart from the rest."""
    uncached = wire.token_count(usage, "input_tokens")
    cached = (wire.token_count(usage, f"cache_{use}_input_tokens") or 0 for use in ("creation", "read"))
    return None if uncached is None else uncached + sum(cached)
