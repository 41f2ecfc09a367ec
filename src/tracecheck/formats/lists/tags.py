"""The keys by which an application says which run a record belongs to."""

import re
from functools import lru_cache
from typing import Any

from tracecheck._util.patterns import lazy_pattern

_NAMES_RUN = lazy_pattern(
    r"(conversation|session|thread|chat|task|instance|sample|example|problem|episode|rollout|trajectory)_?(id|idx)"
    r"|trial",
    re.IGNORECASE,
)
# Each request or message of one run may have its own.
_ROW_KEYS = ("run", "run_id", "runId", "id", "question_id", "seed", "attempt", "epoch")


def tags_of(record: Any) -> dict[str, Any]:
    if type(record) is not dict:
        return {}
    return {key: value for key, value in record.items() if type(value) in (str, int) and _names_run(key)}


def tags_of_row(record: dict[str, Any]) -> dict[str, Any]:
    """Of a record that holds a whole list, and is no request."""
    own = {key: record[key] for key in _ROW_KEYS if record.get(key) is not None}
    return tags_of(record.get("metadata")) | tags_of(record) | own


def changed_tags(tags: dict[str, Any], record: Any) -> dict[str, Any] | None:
    """This record's values of those tags, if they are another run's. A record that lacks one says nothing."""
    found = {key: record.get(key) for key in tags} if type(record) is dict else tags
    return found if found != tags and all(type(value) in (str, int) for value in found.values()) else None


@lru_cache(maxsize=1024)
def _names_run(key: str) -> bool:
    return _NAMES_RUN.fullmatch(key) is not None
