"""What an output says of a test run. summaries.toml has each runner's words."""

import re
from functools import cache, cached_property
from itertools import repeat
from typing import Literal, NamedTuple, get_args

from msgspec import Struct, convert

from tracecheck._util.regex import Regex
from tracecheck.actions.tables import load_table

# Where two of a family's regexes match at one place, the first of these counts.
Meaning = Literal[
    "failed", "empty", "passed", "part_failed", "part_empty", "part_passed", "test_passed", "built", "broken", "crashed"
]
TOTALS = ("failed", "empty", "passed")
# Any runner's output may hold these.
SHARED_FAMILIES = ("rtk", "starters")

_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\(B)")
# No regex looks further than a few lines, so this keeps the work linear.
_LONGEST_LINE = 400


class Family(Struct, frozen=True, forbid_unknown_fields=True):
    """Regexes for what one runner prints. Line breaks in them are left out."""

    # The total with which a run ends. In one that is `empty`, no test ran.
    failed: str = ""
    empty: str = ""
    passed: str = ""
    # Of one package or suite, or half of a total. Whatever failed may be on another line.
    part_failed: str = ""
    part_empty: str = ""
    part_passed: str = ""
    test_passed: str = ""
    # These do not show that there were tests: a build that ended well, an error, and an error that ends the output.
    built: str = ""
    broken: str = ""
    crashed: str = ""
    # The end of a failed run's output may show only parts that passed.
    failure_comes_first: bool = False
    # A filter that keeps all these lines would have shown a failure.
    failure_samples: tuple[str, ...] = ()


class _SummaryTable(Struct, frozen=True, forbid_unknown_fields=True):
    label: str
    notices: dict[str, str]
    families: dict[str, Family]


class Sign(NamedTuple):
    position: int
    family: str
    meaning: Meaning


class Printed:
    """The output of a call."""

    def __init__(self, output: str) -> None:
        self.line_count = output.count("\n") + 1
        tidied = (" ".join(line[:_LONGEST_LINE].split()) for line in _ESCAPES.sub("", output).splitlines())
        self.lines = list(filter(None, tidied))
        self.distinct_lines = frozenset(self.lines)
        self._text = "\n".join(self.lines)
        self._notices: dict[str, bool] = {}
        self._signs: dict[str, list[Sign]] = {}

    def says(self, notice: Literal["launched", "lost_middle", "lost_end"]) -> bool:
        if notice not in self._notices:
            self._notices[notice] = _notice(notice).search(self._text)
        return self._notices[notice]

    def signs(self, families: list[str]) -> list[Sign]:
        """In order. With no families given, of all."""
        names = [*families, *SHARED_FAMILIES] if families else _table().families
        return sorted(sign for name in names for sign in self._signs_of(name))

    def _signs_of(self, name: str) -> list[Sign]:
        if name not in self._signs:
            signs, done = [], 0
            for found in filter(None, map(_pattern(name).match, repeat(self._text), self._starts)):
                if (line := self._starts[found.start()]) >= done:
                    signs.append(Sign(line, name, _MEANINGS[found.lastgroup]))
                    done = found.end()
            self._signs[name] = signs
        return self._signs[name]

    @cached_property
    def _starts(self) -> dict[int, int]:
        """Where a sign may start, each with the start of its line. Labels are slow to find, so it is done once."""
        starts, at, label_at = {}, 0, _label().match
        for line in self.lines:
            starts[at] = at
            if label := label_at(line):
                starts.setdefault(at + label.end(), at)
            at += len(line) + 1
        return starts


_MEANINGS: dict[str | None, Meaning] = {meaning: meaning for meaning in get_args(Meaning)}


def family_named(name: str) -> Family:
    return _table().families[name]


@cache
def _pattern(name: str) -> re.Pattern[str]:
    regexes = {meaning: getattr(family_named(name), meaning) for meaning in get_args(Meaning)}
    return _compiled("|".join(f"(?P<{key}>{one})" for key, one in regexes.items() if one))


@cache
def _notice(name: str) -> Regex:
    """These are sought within lines, at which Python's engine is slow."""
    return Regex("(?m)^(?:" + _table().notices[name].replace("\n", "") + ")")


@cache
def _label() -> re.Pattern[str]:
    return _compiled(_table().label)


def _compiled(regex: str) -> re.Pattern[str]:
    regex = regex.replace("\n", "").replace("LABEL", f"(?>{_table().label})??")
    return re.compile(regex.replace("SOME", "[1-9][0-9]*+").replace("ANY", "[0-9]++"), re.MULTILINE)


@cache
def _table() -> _SummaryTable:
    return convert(load_table("testing/summaries.toml"), _SummaryTable)
