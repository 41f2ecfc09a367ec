"""PowerShell's cmdlets for files and the web. cmdlets.toml says how their parameters are read."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from msgspec import Struct, convert

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action, Lines
from tracecheck.actions.effects.files import transfer
from tracecheck.actions.effects.lines import lines_in, together
from tracecheck.actions.effects.site import SOME_WORD, Site, is_exact
from tracecheck.actions.effects.streams import given
from tracecheck.actions.shell.syntax import Word
from tracecheck.actions.tables import load_table

_PARAMETER = re.compile(r"-([A-Za-z]++)(?::(.*))?", re.DOTALL).fullmatch
_IS_IN_OTHER_PROVIDER = re.compile(r"(?i)(?:env|variable|function|alias|cert|hk(?:lm|cu)):").match
_LISTS = ("path", "literalpath", "value", "filter")
_Bound = dict[str, list[Word]]


class _CmdletTable(Struct, frozen=True, forbid_unknown_fields=True):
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
    elif name == "Rename-Item":
        for path in paths:
            yield from transfer(
                site, [path], _beside(path, bound.get("newname", [SOME_WORD])[0]), moves=True, into=False
            )
    elif name == "Clear-Content":
        for path in paths:
            yield from site.edit(path, NO_LINES, UNSEEN_LINES)
    elif name == "New-Item":
        yield from _new_item(site, bound)
    elif name != "Tee-Object" or "path" in bound or "literalpath" in bound:
        text = _value(bound) if "value" in bound else given(site)
        for path in paths:
            yield from site.write(path, text, appends=name == "Add-Content" or "append" in bound)


def _beside(path: Word, name: Word) -> Word:
    """A new name is in the folder of the old one, even if it is written with that folder."""
    if not is_exact(path) or not is_exact(name) or "*" in name.text:
        return SOME_WORD
    old, new = (word.text.replace("\\", "/").rstrip("/") for word in (path, name))
    return Word(posixpath.join(posixpath.dirname(old), posixpath.basename(new)))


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
    """The items of a list come as separate words, so those beyond the open positions are the rest of some list."""
    bound, loose = _named(words)
    taken = {*bound, "path"} if "literalpath" in bound else set(bound)
    open_positions = [name for name in positions if name not in taken]
    spare, unnamed = len(loose) - len(open_positions), []
    for word, after in loose:
        if spare > 0 and after in _LISTS:
            bound[after].append(word)
            spare -= 1
        else:
            unnamed.append(word)
    takes_spare = "value" if "value" in open_positions else next(iter(open_positions), None)
    for name in open_positions:
        count = 1 + max(spare, 0) if name == takes_spare else 1
        if unnamed:
            bound[name], unnamed = unnamed[:count], unnamed[count:]
    return bound


def _named(words: list[Word]) -> tuple[_Bound, list[tuple[Word, str]]]:
    """The named parameters; and the other words, each with the parameter whose value it follows."""
    bound: _Bound = {}
    loose, after = [], ""
    rest, table = words[::-1], _table()
    names = (*table.parameters, *table.switches.split())
    while rest:
        word = rest.pop()
        parameter = None if word.source.startswith(("'", '"')) else _PARAMETER(word.text)
        if parameter is None:
            loose.append((word, after))
            continue
        start, attached, after = parameter[1].lower(), parameter[2], ""
        name = next((one for one in names if one.startswith(start)), "")
        if name and name not in table.parameters:
            bound |= {} if (attached or "").lower() == "$false" else {name: []}
        elif attached or (rest and (name or not _PARAMETER(rest[-1].text))):
            after = table.parameters.get(name, "")
            bound[after] = [Word(attached, literal=word.literal) if attached else rest.pop()]
    return bound, loose


@cache
def _table() -> _CmdletTable:
    return convert(load_table("effects/cmdlets.toml"), _CmdletTable)
