"""What `tracecheck explain` prints."""

import re
from collections.abc import Iterable

from rich.cells import cell_len

from tracecheck.config.tables import ActionsTable, InputTable, ToolTable
from tracecheck.output.common.page import Layout, Page
from tracecheck.predicates.keys import Table
from tracecheck.predicates.remember import RememberKeys
from tracecheck.predicates.selector import SelectorKeys
from tracecheck.predicates.where import TestKeys
from tracecheck.reference.entries import SELECTOR, TEST, Key, describe, keys_of, own_keys_of, paragraphs_of, summary
from tracecheck.reference.language import WORDS
from tracecheck.rule_tests.tables import RuleTestTable, StepTable
from tracecheck.rules.base import Rule
from tracecheck.rules.guard_keys import GuardTable, InjectTable
from tracecheck.rules.kinds import KINDS
from tracecheck.rules.waivers import WaiveKeys

TOPICS: dict[str, tuple[type[Table], ...]] = {
    "expressions": (),
    "actions": (ActionsTable, ToolTable),
    "guard": (GuardTable,),
    "inject": (InjectTable,),
    "input": (InputTable,),
    "let": (),
    "remember": (RememberKeys,),
    "test": (RuleTestTable, StepTable),
    "waive": (WaiveKeys,),
}
_LANGUAGE = (
    "An expression is written as in Python, on JSON's values, and a.b is a['b']. A missing key or a wrong type makes "
    "it unknown, and the rule abstains. It stands in a check rule's that, a selector's if, and [remember].",
    "[let] gives names. A string there is an expression, worked out where it is used. Any other value is a constant.",
)
_BEFORE_A_KEY = re.compile(r'(?<=,)(?="\w+":)')


def render_list(layout: Layout) -> str:
    page = Page(layout)
    page.paragraph("The kinds of rule, and when each holds. For more: tracecheck explain KIND")
    for kind in KINDS:
        page.gap()
        page.line((kind, "bold cyan"))
        page.paragraph(summary(kind), indent=2)
    page.gap()
    page.paragraph(f"It also explains: {', '.join(TOPICS)}.")
    return page.text()


def render_topic(name: str, layout: Layout) -> str:
    page = Page(layout)
    page.line((name, "bold cyan"))
    _paragraphs(page, _LANGUAGE if name in ("expressions", "let") else ())
    for model in TOPICS[name]:
        _paragraphs(page, paragraphs_of(model))
        _keys(page, "Keys", own_keys_of(model))
        if issubclass(model, SelectorKeys):
            page.gap()
            page.paragraph(f"It also takes the keys of a selector: {_names(keys_of(SelectorKeys))}.")
    if name == "expressions":
        page.gap()
        for word, meaning in WORDS.items():
            page.paragraph(meaning, indent=2, label=(word, "cyan"))
    return page.text()


def render_kind(name: str, layout: Layout) -> str:
    kind = describe(name)
    page = Page(layout)
    page.line((name, "bold cyan"))
    _paragraphs(page, kind.paragraphs)
    selector_keys = keys_of(SelectorKeys) if kind.has_selector_keys else []
    _keys(page, "Keys", kind.keys)
    _keys(page, "Keys that select calls (all must hold)", selector_keys)
    page.gap()
    _shared_keys(page, " ".join(key.type for key in kind.keys + selector_keys))
    _block(page, ("Example", "bold"), kind.example_toml.splitlines())
    for file, text in kind.example.files.items():
        _block(page, (file, "bold"), text.splitlines())
    for title, trace in (
        (("This trace fails", "bold red"), kind.example.failing),
        (("This trace passes", "bold green"), kind.example.passing),
    ):
        _block(page, title, [part for line in trace.splitlines() for part in _folded(line, layout.width - 2)])
    return page.text()


def _paragraphs(page: Page, paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        page.gap()
        page.paragraph(paragraph)


def _keys(page: Page, title: str, keys: list[Key]) -> None:
    if keys:
        page.gap()
        page.line((title, "bold"))
    for key in keys:
        need = "required" if key.required else "optional" if key.default is None else f"default {key.default}"
        page.paragraph(f"({key.type}; {need})", indent=2, label=(key.name, "cyan"), style="dim")
        page.paragraph(key.meaning, indent=6)


def _shared_keys(page: Page, types: str) -> None:
    if SELECTOR in types:
        page.paragraph(f"A selector is a tool name, a list of names, or a table of: {_names(keys_of(SelectorKeys))}.")
    if TEST in types:
        page.paragraph(f"A TEST is a bare value, or a table of: {_names(keys_of(TestKeys))}.")
    page.paragraph(f"Every rule also takes: {_names([key for key in keys_of(Rule) if not key.required])}.")


def _names(keys: list[Key]) -> str:
    return ", ".join(key.name if key.default is None else f"{key.name} (default {key.default})" for key in keys)


def _block(page: Page, title: tuple[str, str], lines: list[str]) -> None:
    page.gap()
    page.line(title)
    for line in lines:
        page.line(line, indent=2)


def _folded(record: str, width: int) -> list[str]:
    """A line of JSON, broken between its keys where it is too wide."""
    first, *parts = _BEFORE_A_KEY.split(record)
    lines = [first]
    for part in parts:
        if cell_len(lines[-1] + part) > width:
            lines.append("  ")
        lines[-1] += part
    return lines
