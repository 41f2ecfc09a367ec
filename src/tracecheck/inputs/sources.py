"""From the TRACE arguments to a list of files."""

import glob
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from tracecheck._util.values import well_formed
from tracecheck.report.diagnostics import Log

STDIN = "-"
SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_WORK_A_FILE = 16 << 10


@dataclass(frozen=True, slots=True)
class Source:
    path: str
    size: int = 0
    folder: str | None = None
    data: bytes | None = None
    # What a relative path starts from, where that may not be the working directory.
    base: str = ""

    @property
    def is_remote(self) -> bool:
        return _is_url(self.path)

    @property
    def name(self) -> str:
        if self.is_remote:
            from tracecheck.inputs.remote import shown

            return shown(self.path)
        return "<stdin>" if self.path == STDIN else well_formed(self.path)

    @property
    def can_be_reopened(self) -> bool:
        """By another process. A pipe cannot, and a name under /dev stands for this process's own descriptor."""
        is_own = self.path == STDIN or self.path.startswith(("/dev/fd/", "/dev/stdin", "/proc/self/"))
        return self.is_remote or (not is_own and os.path.isfile(self.path))

    @property
    def work(self) -> int:
        """A guess at the cost of checking it, in bytes of plain JSONL."""
        return self.size * (5 if self.path.endswith((".gz", ".zst")) else 1) + _WORK_A_FILE

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.data is not None:
            yield io.BytesIO(self.data)
        elif self.path == STDIN:
            if sys.stdin is None:
                raise OSError("standard input is closed")
            yield sys.stdin.buffer
        elif self.is_remote:
            from tracecheck.inputs.remote import open_remote

            with open_remote(self.path) as remote:
                yield remote
        else:
            with open(os.path.join(self.base, self.path), "rb") as stream:
                yield stream


def find_sources(arguments: Iterable[str], log: Log) -> list[Source]:
    """Each file once, in a fixed order. An argument that leads to no file is an error."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        if _is_url(argument):
            from tracecheck.inputs.remote import find_remote

            sources |= {source.path: source for source in find_remote(argument, log) if source.path not in sources}
            continue
        paths = [argument] if argument == STDIN or os.path.lexists(argument) else _matching(argument)
        if not paths:
            cause = "no file matches this pattern" if glob.has_magic(argument) else "no such file or folder"
            log.error(well_formed(argument), None, cause)
        elif all(map(os.path.isdir, paths)):
            log.folders.setdefault(well_formed(argument), False)
        for path in sorted(paths):
            found = _walk(path, well_formed(argument), log) if os.path.isdir(path) else [Source(path, _size(path))]
            for source in found:
                first = sources.setdefault(STDIN if source.path == STDIN else os.path.realpath(source.path), source)
                if first.folder != source.folder and source.folder is not None:
                    log.folders[source.folder] = True  # it is read under an earlier argument
    return list(sources.values())


def _matching(pattern: str) -> list[str]:
    """`**` enters hidden folders, as a folder argument does, since agents keep their logs in such places."""
    paths = glob.glob(pattern, recursive=True, include_hidden="**" in pattern)
    return [path for path in paths if ".git" not in path.split(os.sep) and not os.path.basename(path).startswith("._")]


def _walk(root: str, argument: str, log: Log) -> Iterator[Source]:
    def unlistable(error: OSError) -> None:
        log.error(well_formed(str(error.filename)), None, f"cannot list this folder: {error.strerror}")

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=unlistable, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name for name in subfolders if name != ".git" and os.path.realpath(os.path.join(folder, name)) not in seen
        )
        for name in sorted(names):
            path = os.path.join(folder, name)
            if is_trace_name(name):
                yield Source(path, _size(path), argument)
            else:
                log.skip_file(well_formed(path))


def is_trace_name(name: str) -> bool:
    # macOS leaves a binary "._name" beside each file that it copies to another file system.
    return name.lower().removesuffix(".gz").removesuffix(".zst").endswith(SUFFIXES) and not name.startswith("._")


def _is_url(path: str) -> bool:
    return "://" in path and not os.path.lexists(path)


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0  # opening it will say why
