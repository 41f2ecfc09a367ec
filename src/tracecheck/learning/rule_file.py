"""The text of a learnt rule file."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from tracecheck._util.text import counted
from tracecheck.learning.proposals import Omission, Proposal, Value

WIDTH = 100
MAX_ID_LENGTH = 80


def render(proposals: Sequence[Proposal], omissions: Sequence[Omission], runs: int) -> str:
    header = _comment(
        f"Learnt by `tracecheck init` from {counted(runs, 'good run')}. What always held may be habit or chance: "
        "keep the rules that you mean, and delete the rest. `tracecheck explain KIND` describes a kind of rule."
    )
    blocks = [header, *(_table(p, name, runs) for p, name in zip(proposals, _ids(proposals), strict=True))]
    if omissions:
        blocks.append(["# Not learnt:", *(f"#   {what}: {why}" for what, why in omissions)])
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _table(proposal: Proposal, name: str, runs: int) -> list[str]:
    keys: dict[str, Value] = {"id": name, "rule": proposal.kind, **proposal.keys}
    support = f"Supported by {proposal.support:,} of {counted(runs, 'run')}, and broken by none."
    if proposal.undecided:
        support += (
            f" It cannot be checked in full on {counted(proposal.undecided, 'run')}, "
            "so on_abstain reports such runs without blocking."
        )
        keys["on_abstain"] = "fail_open"
    return [*_comment(proposal.comment), *_comment(support), "[[rules]]", *(_pair(*pair) for pair in keys.items())]


def _ids(proposals: Sequence[Proposal]) -> Iterator[str]:
    taken = set()
    for proposal in proposals:
        name = stem = re.sub(r"[^a-z0-9]+", "-", proposal.id.lower())[:MAX_ID_LENGTH].strip("-")
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name)
        yield name


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="# ", subsequent_indent="# ")


def _pair(key: str, value: Value) -> str:
    if isinstance(value, int):
        return f"{key} = {value:_}"
    if isinstance(value, str):
        return f"{key} = {_string(value)}"
    items = [_string(item) for item in value]
    line = f"{key} = [{', '.join(items)}]"
    return line if len(line) <= WIDTH else "\n".join([f"{key} = [", *(f"  {item}," for item in items), "]"])


def _string(text: str) -> str:
    """Whatever is invisible is spelt out, and so is the `##[` that some CI logs obey anywhere in a line."""
    return '"' + "".join(map(_escaped, text)).replace("##[", "##\\u005B") + '"'


def _escaped(char: str) -> str:
    if char in '"\\':
        return "\\" + char
    if char.isprintable():
        return char
    return f"\\u{ord(char):04X}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08X}"
