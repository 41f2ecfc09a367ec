"""Lays out text for a terminal or a CI log. Whatever is added stays text."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tracecheck._util.text import counted, printable
from tracecheck.report.diagnostics import Problem

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.text import Text

Span = str | tuple[str, str]
PROBLEMS_SHOWN = 20
NARROWEST_FOLDED = 16


class Layout(NamedTuple):
    """Only a terminal gets `borders`, and tables that fold to its width. A log keeps each row on one line."""

    width: int = 100
    colour: bool = False
    show_all: bool = False
    borders: bool = False


def inert(line: str) -> str:
    """Break up the markers at which a CI runner would take a line of the log for a command."""
    line = line.replace("##[", "## [").replace("##vso[", "## vso[").replace("##teamcity[", "## teamcity[")
    return line.replace("::", ": :", 1) if line.lstrip().startswith("::") else line


def plain(text: str) -> str:
    """One line that neither a terminal nor a CI runner acts on, and that is legal in XML."""
    return inert(printable(text))


class Page:
    """A span is plain text, or (text, style) with a Rich style. Markup in text is never read."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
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
        width = max(self.layout.width - indent, 20)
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
        """The first `left` columns are flush left. No cell is ever cut."""
        from rich import box
        from rich.table import Table

        cells = [[_text(cell) for cell in row] for row in rows]
        widths = [max([cell_len(title), *(row[at].cell_len for row in cells)]) for at, title in enumerate(header)]
        borders = self.layout.borders
        frame = 3 * len(header) + 1 if borders else 2 * (len(header) - 1)
        if borders:  # the widest column of words gives way
            widest = max(range(left), key=widths.__getitem__)
            spare = self.layout.width - frame - sum(widths)
            widths[widest] = min(widths[widest], max(widths[widest] + spare, NARROWEST_FOLDED))
        table = Table(
            box=box.ROUNDED if borders else None,
            padding=(0, 1),
            pad_edge=borders,
            header_style="bold",
            border_style="dim",
        )
        for at, (title, width) in enumerate(zip(header, widths, strict=True)):
            table.add_column(_text(title), width=width, justify="left" if at < left else "right", overflow="fold")
        for row in cells:
            table.add_row(*row)
        self._print(table, frame + sum(widths))

    def listing(self, rows: Iterable[Sequence[Sequence[Span]]], widths: Sequence[int], indent: int) -> None:
        """A table with no header or borders. The first column is flush right, and text that is too wide wraps."""
        from rich.padding import Padding
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        for at, width in enumerate(widths):
            table.add_column(width=width, justify="left" if at else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text().join(map(_text, cell)) for cell in row))
        self._print(Padding.indent(table, indent), indent + sum(widths) + 2 * (len(widths) - 1))

    def problems(self, problems: Sequence[Problem], kind: str, *, cap: bool = True) -> None:
        """Errors or warnings, as `kind` says."""
        if not problems:
            return
        self.gap()
        shown = problems[:PROBLEMS_SHOWN] if cap and not self.layout.show_all else problems
        for problem in shown:
            text = str(problem)
            text, *excerpt = text.rsplit("\n", 2) if text.endswith(" ^") else [text]
            self.paragraph(
                text, label=(f"{kind}:", "bold red" if kind == "error" else "bold yellow"), has_location=True
            )
            for line in excerpt:  # a caret must stay under its place
                self.line(printable(line))
        self.left_out(len(problems) - len(shown), f"more {kind}")

    def left_out(self, count: int, noun: str, indent: int = 0) -> None:
        """Says how many rows were not shown, if any."""
        if count > 0:
            self.line((f"… and {counted(count, noun)}; --all shows them", "dim"), indent=indent)

    def verdict(self, verdict: str, sentence: str) -> None:
        self.gap()
        self.line((f"{verdict.upper()}:", "bold green" if verdict == "pass" else "bold red"), " ", sentence)

    def text(self) -> str:
        return self._out.getvalue()

    def _print(self, table: "RenderableType", width: int) -> None:
        """The console is told everything, so that it looks neither at the terminal nor at the environment."""
        from rich.console import Console

        colour = self.layout.colour
        console = Console(
            file=(drawn := io.StringIO()),
            width=width,
            height=25,
            color_system="standard" if colour else None,
            force_terminal=colour,
            force_jupyter=False,
            no_color=not colour,
            legacy_windows=False,
        )
        console.print(table)
        for line in drawn.getvalue().split("\n")[:-1]:
            self._out.write(inert(line).rstrip() + "\n")

    def _styled(self, span: Span) -> str:
        text, style = (span, "") if isinstance(span, str) else span
        text = plain(text)
        if not style or not self.layout.colour:
            return text
        from rich.style import Style

        return Style.parse(style).render(text)


def _text(span: Span) -> "Text":
    from rich.text import Text

    text, style = (span, "") if isinstance(span, str) else span
    return Text.assemble((plain(text), style))


def cell_len(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)
