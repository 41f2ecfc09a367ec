"""Markdown sections of a bounded size."""

from collections.abc import Iterable, Sequence
from itertools import islice

from tracecheck._util.text import counted, printable, shorten
from tracecheck.output.common.markdown_text import code, escape, table
from tracecheck.output.common.page import PROBLEMS_SHOWN
from tracecheck.report.diagnostics import Problem

# Each section has its own budget, so none crowds out another. Errors, warnings, a table and the findings together
# fit in a GitHub comment, whose limit is 65,536.
PROBLEM_BYTES = 7_000
TABLE_BYTES = 12_000
FINDING_BYTES = 34_000
ROWS_SHOWN = 60
NAME_LENGTH = 200
TEXT_LENGTH = 800


def problem_blocks(errors: Sequence[Problem], warnings: Sequence[Problem]) -> list[str]:
    blocks = []
    for kind, problems in (("error", errors), ("warning", warnings)):
        if problems:
            lines = fitting((f"- {prose(str(problem))}" for problem in problems[:PROBLEMS_SHOWN]), PROBLEM_BYTES)
            blocks += [f"#### {kind.title()}s", "\n".join(lines), *more(len(problems) - len(lines), kind)]
    return blocks


def capped_table(header: Sequence[str], rows: Sequence[Sequence[str]], noun: str) -> list[str]:
    shown = len(fitting((f"| {' | '.join(row)} |" for row in islice(rows, ROWS_SHOWN)), TABLE_BYTES))
    return [table(header, rows[:shown]), *more(len(rows) - shown, noun)]


def fitting(pieces: Iterable[str], budget: int) -> list[str]:
    """The first pieces that fit in so many bytes, each with a blank line. Never none: one piece has a bounded size."""
    kept: list[str] = []
    for piece in pieces:
        budget -= len(piece.encode()) + 2
        if budget < 0 and kept:
            break
        kept.append(piece)
    return kept


def more(count: int, noun: str, which: str = "") -> list[str]:
    return [f"… and {counted(count, f'more {noun}')}{which}; see the JSON report."] if count > 0 else []


def prose(text: str) -> str:
    return escape(shorten(printable(" ".join(text.split("\n"))), TEXT_LENGTH))


def name(text: str) -> str:
    return code(shortened(text))


def place(file: str, line: int, pointer: str) -> str:
    return code(f"{shortened(file)}:{line} {shortened(pointer)}".rstrip())


def shortened(text: str) -> str:
    return shorten(printable(text), NAME_LENGTH)
