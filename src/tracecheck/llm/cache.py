"""Replies on disk, one file each."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from tracecheck._util.files import write_atomically
from tracecheck.llm.messages import Prompt, Reply

# The default limits of earlier releases, whose caches must keep giving hits.
_FORMER_LIMITS = (256, 1024)


def cache_key(prompt: Prompt) -> str:
    """Stored caches depend on this form.

    The base URL is left out, so that a cache replays offline on a machine that does not set it. So is the schema,
    which only repeats what the text asks for.
    """
    temperature = None if prompt.temperature is None else float(prompt.temperature)
    parts = [prompt.model, prompt.system, prompt.messages, prompt.max_tokens, prompt.sample, temperature]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class ReplyCache:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def replies_to(self, prompt: Prompt) -> Iterator[Reply]:
        """A reply that fitted a lower token limit answers the prompt just as well."""
        for limit in (prompt.max_tokens, *(limit for limit in _FORMER_LIMITS if limit < prompt.max_tokens)):
            if reply := self._get(cache_key(prompt._replace(max_tokens=limit))):
                yield reply

    def _get(self, key: str) -> Reply | None:
        """A damaged entry is a miss."""
        try:
            entry = json.loads(self._path(key).read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        match entry:
            case {
                "text": str(text),
                "input_tokens": int() | None as input_tokens,
                "output_tokens": int() | None as output_tokens,
                "truncated": bool(truncated),
                "checksum": checksum,
            }:
                reply = Reply(text, input_tokens, output_tokens, truncated)
                return reply if checksum == _checksum(key, reply) else None
        return None

    def put(self, key: str, reply: Reply) -> None:
        """Raises OSError."""
        entry = {**reply._asdict(), "checksum": _checksum(key, reply)}
        write_atomically(self._path(key), json.dumps(entry, indent=2) + "\n")

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"


def _checksum(key: str, reply: Reply) -> str:
    return hashlib.sha256(json.dumps([key, *reply]).encode()).hexdigest()[:16]
