"""One model call's tokens, of which both platforms keep several copies."""

from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import decoded
from tracecheck.trace.run import token_count

Tokens = tuple[int | None, int | None]
_UNKNOWN: Tokens = (None, None)
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")


def langsmith_tokens(run: dict[str, Any], outputs: Any) -> Tokens:
    """The first copy that counts anything: stored runs have zeros where nothing was reported."""
    for usage in _langsmith_copies(run, outputs):
        if type(usage) is dict:
            read = token_count(usage.get("prompt_tokens", usage.get("promptTokens", usage.get("input_tokens"))))
            written = token_count(
                usage.get("completion_tokens", usage.get("completionTokens", usage.get("output_tokens")))
            )
            if read or written:
                if read is not None and "input_tokens" in usage:
                    read += sum(token_count(usage.get(key)) or 0 for key in _ANTHROPIC_CACHE)
                return read, written
    return _UNKNOWN


def _langsmith_copies(run: dict[str, Any], outputs: Any) -> Iterator[Any]:
    yield run
    yield run.get("token_usage")
    yield _dig(outputs, "usage_metadata")
    message = _dig(outputs, "generations", 0, 0, "message") or _dig(outputs, "generations", 0, "message")
    yield _dig(message, "kwargs", "usage_metadata") or _dig(message, "usage_metadata")
    yield _dig(run, "extra", "metadata", "usage_metadata") or _dig(run, "custom_metadata", "usage_metadata")
    yield _dig(outputs, "llm_output", "token_usage") or _dig(outputs, "llmOutput", "tokenUsage")
    yield _dig(outputs, "usage") or _dig(outputs, "llm_output", "usage") or _dig(outputs, "output", "usage")


def _dig(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def langfuse_tokens(observation: dict[str, Any]) -> Tokens:
    buckets = decoded(observation.get("usageDetails") or observation.get("usage_details"))
    if buckets:
        return _sum_buckets(buckets)
    usage = observation.get("usage") or {}
    if usage.get("unit") not in (None, "TOKENS"):
        return _UNKNOWN
    read = token_count(usage.get("input") or observation.get("inputUsage") or observation.get("promptTokens"))
    written = token_count(usage.get("output") or observation.get("outputUsage") or observation.get("completionTokens"))
    return (read, written) if read or written else _UNKNOWN


def _sum_buckets(buckets: dict[str, Any]) -> Tokens:
    """Buckets should not overlap. Where they do, the stated total tells which reading is right."""
    reads, writes = _readings(buckets, "input", "prompt_tokens"), _readings(buckets, "output", "completion_tokens")
    total = token_count(buckets.get("total"))
    for read in reads:
        for written in writes:
            if read + written == total:
                return (read, written) if total else _UNKNOWN
    return reads[0] if reads else None, writes[0] if writes else None


def _readings(buckets: dict[str, Any], side: str, provider_key: str) -> list[int]:
    """One side's sum, and then its main bucket alone if that could already include the others."""
    counts = {key: token_count(count) or 0 for key, count in buckets.items() if side in key and count is not None}
    if not counts:
        stated = token_count(buckets.get(provider_key))
        return [] if stated is None else [stated]
    whole = sum(counts.values())
    main = counts.get(side, 0)
    apart = sum(counts.get(key, 0) for key in _ANTHROPIC_CACHE)  # Anthropic never counts these in its input
    return [whole, main + apart] if main >= whole - apart - main else [whole]
