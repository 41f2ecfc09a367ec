"""How these formats are told from one record."""

from typing import Any

from tracecheck.readers.base import Format, Match, sure

MESSAGE_LIST_KEYS = ("messages", "traj")


def _openai_chat(record: dict[str, Any]) -> Match:
    lists = [record[key] for key in MESSAGE_LIST_KEYS if type(record.get(key)) is list]
    return sure(any(type(message) is dict and "role" in message for message in (lists[0] if lists else [record])))


FORMATS = {"openai-chat": Format("messages.chat:ChatReader", _openai_chat)}
