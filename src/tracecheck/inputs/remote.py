"""Traces at URLs, through fsspec. Its back ends raise errors of their own, and all of those become OSError here."""

import glob
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from tracecheck._util.text import printable, shorten
from tracecheck._util.values import well_formed
from tracecheck.inputs.encoding import BLOCK
from tracecheck.inputs.sources import Source, is_trace_name
from tracecheck.report.diagnostics import Log

_WEB = ("http://", "https://")
# A web URL's user may be a token. Elsewhere it can name a container, as in abfs://container@account.
_LOGIN = re.compile(r"(?:(?<=http://)|(?<=https://))[^/?\s]+(?=@)|(?<=://)[^/:@\s]*:(?!\d*/)[^\s]*?(?=@[^@/]*(?:/|$))")
# Elsewhere than on the web, a "?" with no "=" after it is a wildcard.
_QUERY = re.compile(r"(https?://[^?\s]*)\?\S*|\?(?=[^/\s]*=)\S*")

# What fsspec knows of a file: its "name", "type" and "size".
Info = dict[str, Any]


def shown(url: str) -> str:
    """Without its login and query string, either of which may be a credential."""
    return well_formed(_QUERY.sub(r"\1", _LOGIN.sub("***", url)))


def describe(error: BaseException, url: str) -> str:
    """A library's error, which may repeat the URL or a part of it, in one line fit for a report."""
    if isinstance(error, FileNotFoundError):
        # The HTTP back end reports any failure as a missing file.
        cause = error.__cause__ if url.lower().startswith(_WEB) else None
        return describe(cause, url) if cause else "no such file or folder"
    text = str(getattr(error, "strerror", None) or error).replace(url, shown(url))
    passwords = [login.partition(":")[2] or login for login in _LOGIN.findall(url)]
    for secret in passwords + [query[0].partition("?")[2] for query in _QUERY.finditer(url)]:
        text = text.replace(secret, "***") if len(secret) > 3 else text
    return printable(shorten(" ".join(map(shown, text.split())), 300)) or type(error).__name__


def find_remote(url: str, log: Log) -> list[Source]:
    """A file, the traces in a folder, or what a pattern matches. A URL that leads to no file is an error."""
    try:
        with _as_os_error(url):
            return list(_Finder(url, log).sources())
    except OSError as error:
        log.error(shown(url), None, str(error))
        return []


def open_remote(url: str) -> BinaryIO:
    with _as_os_error(url):
        system, path = _file_system(url)
        return io.BufferedReader(_RemoteFile(system.open(path, "rb"), url), BLOCK)


class _Finder:
    def __init__(self, url: str, log: Log) -> None:
        self._url = url
        self._log = log
        self._system, self._path = _file_system(url)
        self._seen: set[str] = set()

    def sources(self) -> Iterator[Source]:
        if self._url.lower().startswith(_WEB):  # the web has no folders, and its "?" is no wildcard
            yield Source(self._url, self._system.info(self._path).get("size") or 0)
            return
        try:
            info = self._system.info(self._path)
        except FileNotFoundError:
            if not glob.has_magic(self._path):
                raise
            matches = self._matches()
        else:
            matches = [(self._url, info)]
        if all(info["type"] == "directory" for _, info in matches):
            self._log.folders.setdefault(shown(self._url), False)
        for url, info in matches:
            if info["type"] == "directory":
                yield from self._walk(url, info["name"])
            else:
                yield Source(url, info.get("size") or 0)

    def _matches(self) -> list[tuple[str, Info]]:
        """A match's URL is made from the pattern's, since fsspec's paths leave out the host and the login."""
        found = self._system.glob(self._path, detail=True)
        if not found:
            raise OSError("no file matches this pattern")
        fixed = re.split(r"[*?\[]", self._path)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        first, chain, rest = self._url.partition("::")
        start = first.rstrip("/").removesuffix(self._path[len(folder) :].rstrip("/"))
        return [(start + path[len(folder) :] + chain + rest, found[path]) for path in sorted(found)]

    def _walk(self, url: str, folder: str) -> Iterator[Source]:
        real = os.path.realpath(folder) if getattr(self._system, "local_file", False) else folder
        if real in self._seen:
            return
        self._seen.add(real)
        try:
            with _as_os_error(url):
                listing = self._system.ls(folder, detail=True)
        except OSError as error:
            self._log.error(shown(url), None, f"cannot list this folder: {error}")
            return
        first, chain, rest = url.partition("::")
        for info in sorted(listing, key=lambda info: (info["type"] == "directory", info["name"])):
            path = info["name"].rstrip("/")
            if path == folder.rstrip("/"):  # an object store may list the folder's own marker
                continue
            name = path.rpartition("/")[2]
            inner = f"{first.removesuffix('/')}/{name}{chain}{rest}"
            if info["type"] == "directory":
                yield from self._walk(inner, path) if name != ".git" else ()
            elif is_trace_name(name):
                yield Source(inner, info.get("size") or 0, shown(self._url))
            else:
                self._log.skip_file(shown(inner))


class _RemoteFile(io.RawIOBase):
    def __init__(self, file: Any, url: str) -> None:
        self._file = file
        self._url = url

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_error(self._url):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seekable(self) -> bool:
        with _as_os_error(self._url):
            return bool(self._file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _as_os_error(self._url):
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with _as_os_error(self._url):
            return int(self._file.tell())

    def close(self) -> None:
        with suppress(Exception):  # nothing was written, so nothing can be lost
            self._file.close()
        super().close()


def _file_system(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise OSError("a URL needs fsspec: run `pip install '.[cluster]'` in a clone of tracecheck") from None
    system, path = url_to_fs(url)
    return system, path


@contextmanager
def _as_os_error(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(describe(error, url)) from None
