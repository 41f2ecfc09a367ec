"""From the TRACE arguments to a list of files."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from tracecheck.model.log import Log
from tracecheck.model.values import well_formed

STDIN = "-"
SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")


@dataclass(frozen=True, slots=True)
class Source:
    path: str
    size: int = 0
    in_folder: bool = False

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STDIN else well_formed(self.path)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.path == STDIN:
            yield sys.stdin.buffer
        else:
            with open(self.path, "rb") as stream:
                yield stream


def find_sources(arguments: Iterable[str], log: Log) -> list[Source]:
    """Each file once, in a fixed order. An argument that leads to no file is an error."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        found = list(_expand(argument, log))
        for source in found:
            sources.setdefault(source.path if source.path == STDIN else os.path.realpath(source.path), source)
        if not found:
            log.error(well_formed(argument), None, _why_nothing(argument))
    return list(sources.values())


def _expand(argument: str, log: Log) -> Iterator[Source]:
    if argument == STDIN:
        yield Source(STDIN)
        return
    for path in [argument] if os.path.lexists(argument) else sorted(glob.glob(argument, recursive=True)):
        if os.path.isdir(path):
            yield from _walk(path, log)
        else:
            yield Source(path, _size(path))


def _walk(root: str, log: Log) -> Iterator[Source]:
    def unlistable(error: OSError) -> None:
        log.error(well_formed(str(error.filename)), None, f"cannot list this folder: {error.strerror}")

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=unlistable, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(name for name in subfolders if os.path.realpath(os.path.join(folder, name)) not in seen)
        for name in sorted(names):
            path = os.path.join(folder, name)
            if name.lower().endswith(SUFFIXES):
                yield Source(path, _size(path), in_folder=True)


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0  # opening it will say why


def _why_nothing(argument: str) -> str:
    if os.path.isdir(argument):
        return f"this folder holds no trace (no {', '.join(SUFFIXES)} file)"
    return "no file matches this pattern" if glob.has_magic(argument) else "no such file or folder"
