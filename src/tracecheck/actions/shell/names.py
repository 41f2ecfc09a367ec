"""The one name of a program, however it is written. names.toml lists the aliases of cmdlets."""

import re
from functools import cache
from typing import Any

from tracecheck.actions.shell.syntax import Dialect, Word, as_list
from tracecheck.actions.tables import load_table

_FILE_NAME = re.compile(r"[\w.+-]+")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\.{0,2}\\").match
_WINDOWS_SUFFIXES = (".exe", ".cmd", ".bat")
_VERB_NOUN = re.compile(r"([A-Za-z]++)-[A-Za-z][A-Za-z\d]*+")
_CMD_SWITCHES = re.compile(r"(?:/-?[A-Za-z](?::[\w-]++)?)++")


def base_name(program: Word, dialect: Dialect) -> str:
    name = program.text.rpartition("/")[2]
    if "\\" in name and (dialect != "posix" or _WINDOWS_PATH(name) or name.lower().endswith(_WINDOWS_SUFFIXES)):
        name = name.rpartition("\\")[2]
    return name if name and (program.literal or _FILE_NAME.fullmatch(name)) else program.text


def canonical_name(program: Word, dialect: Dialect) -> str:
    """Without a folder or `.exe`. Windows ignores case, so there it is in lower case, or is a cmdlet's own."""
    name = base_name(program, dialect)
    if (lower := name.lower()).endswith(_WINDOWS_SUFFIXES):
        return lower[:-4]
    if lower in ("powershell", "cmd"):
        return lower
    if dialect == "posix" or not program.literal:
        return name
    if name == program.text and lower in _cmdlets(dialect):
        return _cmdlets(dialect)[lower]
    if dialect == "powershell" and (verb := _verb_of(name)):
        return _cmdlets(dialect).get(lower) or f"{verb}-{name[len(verb) + 1].upper()}{name[len(verb) + 2 :]}"
    return lower


def is_cmdlet(name: str) -> bool:
    return name.lower() in _cmdlets("powershell") or _verb_of(name) is not None


def is_plainly_a_cmdlet(name: str) -> bool:
    """No program of another system is named like `Get-Item`."""
    verb = _verb_of(name)
    return verb is not None and name.startswith(verb) and name[len(verb) + 1].isupper()


def as_for_cmdlet(cmdlet: str, arguments: list[Word]) -> list[Word]:
    """The arguments of one of cmd's own commands, so that no switch, such as `/q`, is taken for a path."""
    if cmdlet not in _cmdlets("cmd").values() or cmdlet == "Write-Output":
        return arguments
    switches = "".join(word.text.lower() for word in arguments if _CMD_SWITCHES.fullmatch(word.text)).split("/")
    paths = [word for word in arguments if not _CMD_SWITCHES.fullmatch(word.text)]
    options = [Word(option) for switch, option in (("s", "-Recurse"), ("f", "-Force")) if switch in switches]
    return options + (as_list(paths) if cmdlet in ("Remove-Item", "Get-Content") else paths)


def _verb_of(name: str) -> str | None:
    found = _VERB_NOUN.fullmatch(name)
    return _verbs().get(found[1].lower()) if found else None


@cache
def _verbs() -> dict[str, str]:
    return {verb.lower(): verb for verb in _table()["verbs"].split()}


@cache
def _cmdlets(dialect: Dialect) -> dict[str, str]:
    return {name.lower(): own for own, aliases in _table()[dialect].items() for name in (own, *aliases.split())}


@cache
def _table() -> dict[str, Any]:
    return load_table("shell/names.toml")
