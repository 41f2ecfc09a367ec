"""The records that hold a whole list, as both detection and the reader must tell them."""

from typing import Any

MESSAGE_LIST_KEYS = ("messages", "traj")


def is_simulation(record: Any) -> bool:
    return type(record) is dict and "termination_reason" in record and "task_id" in record and "messages" in record
