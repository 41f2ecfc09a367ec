"""PowerShell's cmdlets for files and the web. cmdlets.toml says how their parameters are read."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct, convert

from tracecheck.actions.action import NO_LINES, Action, Lines
from tracecheck.actions.effects.files import transfer
from tracecheck.actions.effects.lines import lines_in, together
from tracecheck.actions.effects.site import SOME_WORD, Site
from tracecheck.actions.effects.streams import given
from tracecheck.actions.shell.tokens import Word

_PARAMETER = re.compile(r"-([A-Za-z]++)(?::(.*))?", re.DOTALL).fullmatch
_IS_IN_OTHER_PROVIDER = re.compile(r"(?i)(?:env|variable|function|alias|cert|hk(?:lm|cu)):").match
_Bound = dict[str, list[Word]]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    switches: str
    parameters: dict[str, str]
    positions: dict[str, list[str]]


def cmdlet(site: Site, name: str) -> Iterator[Action]:
    if name not in _table().positions:
        return
    bound = _bind(site.by.words[1:], _table().positions[name])
    if "whatif" in bound:
        return
    paths = _paths(bound)
    if name.startswith("Invoke-"):
        yield from site.read(*bound.get("infile", ()))
        yield from map(site.fetch, bound.get("uri", [SOME_WORD]))
        for path in bound.get("outfile", ()):
            yield from site.write(path)
    elif name == "Get-Content":
        yield from site.read(*paths)
    elif name == "Remove-Item":
        yield from site.delete(*paths)
    elif name in ("Copy-Item", "Move-Item"):
        yield from transfer(site, paths, bound.get("destination", [Word(".")])[0], moves=name == "Move-Item")
    elif name == "New-Item":
        yield from _new_item(site, bound)
    elif name != "Tee-Object" or "path" in bound or "literalpath" in bound:
        text = _value(bound) if "value" in bound else given(site)
        for path in paths:
            yield from site.write(path, text, appends=name == "Add-Content" or "append" in bound)


def _new_item(site: Site, bound: _Bound) -> Iterator[Action]:
    if not "file".startswith(bound.get("itemtype", [Word("file")])[0].text.lower()):
        return
    text = _value(bound) if "value" in bound else NO_LINES if site.by.piped_from is None else given(site)
    if "name" in bound:
        yield from site.within(bound.get("path", [])[:1]).write(bound["name"][0], text)
    else:
        for path in _paths(bound):
            yield from site.write(path, text)


def _value(bound: _Bound) -> Lines:
    return together(map(lines_in, bound["value"]))


def _paths(bound: _Bound) -> list[Word]:
    """With none given, they come down the pipeline. A cmdlet expands wildcards itself, even quoted ones."""
    if "filter" in bound:
        return [SOME_WORD]
    paths = [Word(word.text, literal=word.literal) for word in bound.get("literalpath", ())]
    for word in bound.get("path", () if paths else [SOME_WORD]):
        paths.append(Word(word.text, literal=word.literal, is_pattern="*" in word.text or "?" in word.text))
    return [path for path in paths if not _IS_IN_OTHER_PROVIDER(path.text)]


def _bind(words: list[Word], positions: list[str]) -> _Bound:
    bound: _Bound = {}
    unnamed = []
    rest, table = words[::-1], _table()
    while rest:
        word = rest[-1]
        parameter = None if word.source.startswith(("'", '"')) else _PARAMETER(word.text)
        if parameter is None:
            unnamed.append(_take_list(rest))
            continue
        rest.pop()
        start = parameter[1].lower()
        name = next((one for one in (*table.parameters, *table.switches.split()) if one.startswith(start)), "")
        if name and name not in table.parameters:
            bound |= {} if (parameter[2] or "").lower() == "$false" else {name: []}
            continue
        if parameter[2]:
            rest.append(Word(parameter[2], literal=word.literal))
        if rest and (name or not _PARAMETER(rest[-1].text)):
            bound[table.parameters.get(name, "")] = _take_list(rest)
    taken = {*bound, "path"} if "literalpath" in bound else set(bound)
    return bound | dict(zip((name for name in positions if name not in taken), unnamed, strict=False))


def _take_list(rest: list[Word]) -> list[Word]:
    """One value, or several with commas between them."""
    items: list[Word] = []
    while rest:
        word = rest.pop()
        is_bare = word.literal and word.source == word.text
        if is_bare:
            items += (Word(part) for part in word.text.split(",") if part)
        else:
            items.append(Word(word.text.removesuffix(","), literal=word.literal) if word.source[-1:] == "," else word)
        if not (word.source.endswith(",") or (rest and rest[-1].source.startswith(","))):
            break
    return items or [SOME_WORD]


@cache
def _table() -> _Table:
    return convert(tomllib.loads(Path(__file__).with_name("cmdlets.toml").read_text(encoding="utf-8")), _Table)
