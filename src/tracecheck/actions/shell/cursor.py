"""A place in script text, for the readers of each dialect."""

import re

from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, WorkLimit


class Cursor:
    def __init__(self, text: str, budget: WorkLimit, depth: int = 0) -> None:
        budget.spend(len(text))
        self.text = text
        self.budget = budget
        self.depth = depth
        self.at = 0

    def _sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if found := self._take(pattern):
            return found
        raise ShellSyntaxError(NOT_SHELL)

    def _skip(self, prefix: str) -> bool:
        if found := self.text.startswith(prefix, self.at):
            self.at += len(prefix)
        return found

    def _require(self, prefix: str) -> None:
        if not self._skip(prefix):
            raise ShellSyntaxError(NOT_SHELL)
