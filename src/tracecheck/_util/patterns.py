"""Patterns that are compiled at first use. Most checks need few of them, and all would pay for them at the start."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, source: Any, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        """It is asked only once for each name."""
        setattr(self, name, found := getattr(re.compile(*self._arguments), name))
        return found


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """For a module's constant, in place of `re.compile`. `re`'s own functions do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))
