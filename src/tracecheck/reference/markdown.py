"""The reference page, docs/rules.md."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from tracecheck.predicates.keys import Table
from tracecheck.predicates.selector import SelectorKeys
from tracecheck.predicates.where import TestKeys
from tracecheck.reference.entries import SELECTOR, TEST, Key, Kind, describe, keys_of, own_keys_of, paragraphs_of
from tracecheck.reference.language import WORDS
from tracecheck.reference.rule_file import TABLES, RuleFile
from tracecheck.rules.base import Rule
from tracecheck.rules.kinds import KINDS

INTRODUCTION = """\
<!-- Generated from the source: python -m tracecheck.reference docs -->

# Rule reference

Every kind of rule and every key. `tracecheck explain KIND` prints one kind. [Rule files](rule-files.md) explains
regexes, shell commands, paths and includes. The example traces are in the [native format](traces.md).

A call is *selected* if it matches the rule's [selector keys](#selectors), such as `tool`. A rule *abstains* if the
trace does not show enough to decide. The *final text* is the model's last reply, if no call follows it. The
[glossary](glossary.md) has the other words."""


def render() -> str:
    kinds = [describe(kind) for kind in KINDS]
    blocks = [
        INTRODUCTION,
        table(("kind", "holds when"), ((f"[`{kind.name}`](#{kind.name})", kind.paragraphs[0]) for kind in kinds)),
        "## Keys of every rule",
        _keys(keys_of(Rule)),
        *_section("Selectors", SelectorKeys),
        "A key of the type *selector* takes a tool name, a list of names, or an inline table of these keys.",
        *_section("Tests", TestKeys),
        "## Expressions",
        "For `that`, `if`, `[let]` and `[remember]`. [Expressions](expressions.md) explains them.",
        table(("word", "meaning"), ((f"`{word}`", meaning) for word, meaning in WORDS.items())),
        "## Kinds",
        *(block for kind in kinds for block in _kind(kind)),
        "## Top-level keys",
        _keys(keys_of(RuleFile)),
        *(block for header, model in TABLES.items() for block in _section(f"`{header}`", model)),
    ]
    return "\n\n".join(blocks) + "\n"


def _section(title: str, model: type[Table]) -> list[str]:
    keys = own_keys_of(model)
    note = [] if len(keys) == len(model.model_fields) else ["It takes the [selector keys](#selectors), and these:"]
    return [f"## {title}", *paragraphs_of(model), *note, _keys(keys)]


def _kind(kind: Kind) -> Iterator[str]:
    yield f"### `{kind.name}`"
    yield from kind.paragraphs
    if kind.has_selector_keys:
        yield f"It takes the [selector keys](#selectors){', and these:' if kind.keys else '.'}"
    if kind.keys:
        yield _keys(kind.keys)
    yield _code("toml", kind.example_toml)
    for name, text in kind.example.files.items():
        yield from (f"`{name}`:", _code(PurePath(name).suffix.lstrip("."), text))
    yield from ("Fails:", _code("json", kind.example.failing), "Passes:", _code("json", kind.example.passing))


def _keys(keys: list[Key]) -> str:
    return table(("key", "type", "default", "meaning"), map(_row, keys))


def _row(key: Key) -> tuple[str, ...]:
    linked = key.type.replace(SELECTOR, f"[{SELECTOR}](#selectors)").replace(TEST, f"[{TEST}](#tests)")
    default = "required" if key.required else "" if key.default is None else f"`{key.default}`"
    return f"`{key.name}`", linked, default, key.meaning


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    head, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def _code(language: str, text: str) -> str:
    return f"```{language}\n{text.rstrip()}\n```"
