"""Why a model stopped, in the words of every API."""

from functools import lru_cache
from typing import Any

STOP_KEYS = ("stop_reason", "finish_reason", "stopReason", "finishReason", "done_reason")
_CUT_SHORT = frozenset(
    {"length", "maxtokens", "maxoutputtokens", "modellength", "modelcontextwindowexceeded", "incomplete"}
    | {"pauseturn", "compaction", "error", "timeout", "servertimeout", "abort", "aborted", "cancelled"}
    | {"refusal", "contentfilter", "contentfiltered", "guardrailintervened", "safety", "recitation"}
    | {"blocklist", "prohibitedcontent", "spii", "malformedfunctioncall", "malformedtooluse", "unexpectedtoolcall"}
    | {"schemaenforcementfailed"}
)
_FOR_CALLS = frozenset({"toolcalls", "toolcall", "tooluse", "functioncall"})


def is_cut_short(reason: Any) -> bool:
    return type(reason) is str and _plain(reason) in _CUT_SHORT


def is_for_calls(reason: Any) -> bool:
    return type(reason) is str and _plain(reason) in _FOR_CALLS


@lru_cache(maxsize=256)
def _plain(reason: str) -> str:
    return reason.rpartition(".")[2].lower().replace("_", "").replace("-", "")
