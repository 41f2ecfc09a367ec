"""A field of a call's arguments: a top-level key, or a JSON pointer."""

from typing import Any, Final

from jsonpointer import JsonPointer, JsonPointerException

MISSING: Final = object()


class FieldPath:
    __slots__ = ("_steps", "name")

    def __init__(self, name: str) -> None:
        if not name:
            raise ValueError("a field needs a name")
        self.name = name
        try:
            parts = JsonPointer(name).parts if name.startswith("/") else [name]
        except JsonPointerException:
            raise ValueError(
                f'invalid JSON pointer "{name}": "~" must be written "~0", and "/" in a key "~1"'
            ) from None
        self._steps = [(part, _index(part) if name.startswith("/") else None) for part in parts]

    @property
    def pointer(self) -> str:
        return self.name if self.name.startswith("/") else pointer_step(self.name)

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self._steps]

    def get(self, value: Any) -> Any:
        """The value there, or MISSING. (jsonpointer's own walk would index into strings.)"""
        for key, index in self._steps:
            if type(value) is dict:
                value = value.get(key, MISSING)
            elif type(value) is list and index is not None and index < len(value):
                value = value[index]
            else:
                return MISSING
        return value

    def __str__(self) -> str:
        return self.name


def pointer_step(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _index(part: str) -> int | None:
    return int(part) if part.isascii() and part.isdigit() and str(int(part)) == part else None
