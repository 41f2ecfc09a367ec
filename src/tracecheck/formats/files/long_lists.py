"""The documents that hold many runs in one list, each whole in one item. A large one is read an item at a time."""

from typing import Any

from tracecheck.formats.lists.shapes import is_simulation
from tracecheck.inputs.long_lists import LongLists


def _is_tau2(before: dict[str, Any], item: Any) -> bool:
    return "info" in before and is_simulation(item)


def _is_jaeger(before: dict[str, Any], item: Any) -> bool:
    return not before and type(item) is dict and "traceID" in item and type(item.get("spans")) is list


LONG_LISTS: LongLists = {"simulations": _is_tau2, "data": _is_jaeger}
