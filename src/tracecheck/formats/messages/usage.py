"""The tokens of one response, as the providers' APIs spell them."""

from typing import Any

from tracecheck._util.values import first
from tracecheck.formats.messages.parts import NO_TOKENS
from tracecheck.trace.malformed import token_count
from tracecheck.trace.run import Tokens

# Anthropic counts these apart from the rest of the input.
ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")


def tokens_of(usage: Any) -> Tokens:
    if not usage:
        return NO_TOKENS
    if (read := usage.get("prompt_tokens")) is not None:
        written = usage.get("completion_tokens")
        return token_count(read), token_count(usage.get("output_tokens") if written is None else written)
    if (read := token_count(usage.get("input_tokens"))) is not None:
        for key in ANTHROPIC_CACHE:
            if cached := usage.get(key):
                read += token_count(cached) or 0
        written = usage.get("output_tokens")
        return read, token_count(usage.get("completion_tokens") if written is None else written)
    return (
        token_count(first(usage, "inputTokens", "promptTokens")),
        token_count(first(usage, "output_tokens", "completion_tokens", "outputTokens", "completionTokens")),
    )
