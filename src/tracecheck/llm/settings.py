"""How models may be used in one check."""

from typing import NamedTuple

DEFAULT_CACHE = ".tracecheck/cache"
# A reasoning model's thinking counts towards the limit.
DEFAULT_MAX_TOKENS = 8192


class ModelSettings(NamedTuple):
    offline: bool = False
    cache_dir: str = DEFAULT_CACHE
    max_calls: int = 1000
    # How many requests, or gate commands, may be under way at once.
    concurrency: int = 4
