"""Lays out text for a terminal or a CI log. Whatever is added stays text."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tracecheck._util.text import counted, printable
from tracecheck.report.diagnostics import Problem

Span = str | tuple[str, str]
PROBLEMS_SHOWN = 20


class Look(NamedTuple):
    width: int = 100
    colour: bool = False
    show_all: bool = False


def inert(line: str) -> str:
    """Break up the markers at which a CI runner would take a line of the log for a command."""
    line = line.replace("##[", "## [").replace("##vso[", "## vso[").replace("##teamcity[", "## teamcity[")
    return line.replace("::", ": :", 1) if line.lstrip().startswith("::") else line


class Page:
    """A span is plain text, or (text, style) with a Rich style. Markup in text is never read."""

    def __init__(self, look: Look) -> None:
        self.look = look
        self._out = io.StringIO()

    def line(self, *spans: Span, indent: int = 0) -> None:
        """One line that is never wrapped or cut, so that a location in it can be clicked and copied."""
        self._out.write((" " * indent + "".join(map(self._styled, spans))).rstrip() + "\n")

    def paragraph(
        self,
        text: str,
        indent: int = 0,
        label: tuple[str, str] | None = None,
        style: str = "",
        *,
        has_location: bool = False,
    ) -> None:
        """Text wrapped at spaces, after an optional label."""
        lead = cell_len(label[0]) + 1 if label else 0
        hang = lead if lead <= 10 else 2
        width = max(self.look.width - indent, 20)
        text = " ".join(map(printable, text.splitlines())) if "\n" in text else printable(text)
        # A long value may be broken anywhere, but a location must stay whole.
        lines = textwrap.wrap(
            text,
            width,
            initial_indent=" " * lead,
            subsequent_indent=" " * hang,
            break_on_hyphens=False,
            break_long_words=not has_location,
        )
        first, *rest = lines or [""]
        lead_in: list[Span] = [label, " "] if label else []
        self.line(*lead_in, (first[lead:], style), indent=indent)
        for line in rest:
            self.line((line, style), indent=indent)

    def gap(self) -> None:
        if self._out.tell():
            self._out.write("\n")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Span]], left: int = 1) -> None:
        """The first `left` columns are flush left. No cell is cut: a first cell that is too wide gets its own line."""
        cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
        cells = [[(inert(printable(text)), style) for text, style in row] for row in cells]
        cells.insert(0, [(title, "bold") for title in header])
        widths = [max(cell_len(row[column][0]) for row in cells) for column in range(len(header))]
        widths[0] = min(widths[0], max(self.look.width - sum(widths[1:]) - 2 * len(widths[1:]), len(header[0])))
        for row in cells:
            if cell_len(row[0][0]) > widths[0]:
                self.line(row[0])
                row[0] = ("", "")
            spans: list[Span] = []
            for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
                padding = " " * (width - cell_len(cell[0]))
                spans += [cell, padding + "  "] if column < left else [padding, cell, "  "]
            self.line(*spans)

    def problems(self, problems: Sequence[Problem], kind: str, *, cap: bool = True) -> None:
        """Errors or warnings, as `kind` says."""
        if not problems:
            return
        self.gap()
        shown = problems[:PROBLEMS_SHOWN] if cap and not self.look.show_all else problems
        for problem in shown:
            self.paragraph(
                str(problem), label=(f"{kind}:", "bold red" if kind == "error" else "bold yellow"), has_location=True
            )
        if len(shown) < len(problems):
            self.line((f"… and {counted(len(problems) - len(shown), f'more {kind}')}; --all shows them", "dim"))

    def text(self) -> str:
        return self._out.getvalue()

    def _styled(self, span: Span) -> str:
        text, style = (span, "") if isinstance(span, str) else span
        text = inert(printable(text))
        if not style or not self.look.colour:
            return text
        from rich.style import Style

        return Style.parse(style).render(text)


def cell_len(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)
