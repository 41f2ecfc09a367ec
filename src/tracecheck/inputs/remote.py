"""Traces at URLs, through fsspec. Its back ends raise errors of their own, and all of those become OSError here."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.text import printable, shorten
from tracecheck._util.values import well_formed
from tracecheck.inputs.changes import Stamp, watched
from tracecheck.inputs.encoding import BLOCK

WEB = ("http://", "https://")
# A web URL's user may be a token. Elsewhere it can name a container, as in abfs://container@account.
_LOGIN = lazy_pattern(
    r"(?:(?<=http://)|(?<=https://))[^/?\s]+(?=@)|(?<=://)[^/:@\s]*:(?!\d*/)[^\s]*?(?=@[^@/]*(?:/|$))"
)
# Elsewhere than on the web, a "?" with no "=" after it is a wildcard.
_QUERY = lazy_pattern(r"(https?://[^?\s]*)\?\S*|\?(?=[^/\s]*=)\S*")
# Each back end has its own names for what tells one version of an object from the next.
_VERSION_KEY = lazy_pattern("etag|generation|modif|mtime|updated|created|^ino$", re.IGNORECASE)


def shown(url: str) -> str:
    """Without its login and query string, either of which may be a credential."""
    return well_formed(_QUERY.sub(r"\1", _LOGIN.sub("***", url)))


def describe(error: BaseException, url: str) -> str:
    """A library's error, which may repeat the URL or a part of it, in one line fit for a report."""
    if isinstance(error, FileNotFoundError):
        # The HTTP back end reports any failure as a missing file.
        cause = error.__cause__ if url.lower().startswith(WEB) else None
        return describe(cause, url) if cause else "no such file or folder"
    text = str(getattr(error, "strerror", None) or error).replace(url, shown(url))
    passwords = [login.partition(":")[2] or login for login in _LOGIN.findall(url)]
    for secret in passwords + [query[0].partition("?")[2] for query in _QUERY.finditer(url)]:
        text = text.replace(secret, "***") if len(secret) > 3 else text
    return printable(shorten(" ".join(map(shown, text.split())), 300)) or type(error).__name__


def local_path(url: str) -> str | None:
    """The path that a URL such as file:///a stands for, also at the end of a chain."""
    scheme, _, path = url.rpartition("::")[2].partition("://")
    return os.path.expanduser(path) if scheme in ("file", "local") else None


def open_remote(url: str, size_when_found: int) -> AbstractContextManager[BinaryIO]:
    """An object that takes several requests may change between them, and then the stream ends with OSError."""
    if size_when_found <= BLOCK:
        return io.BufferedReader(_opened(url), BLOCK)
    return watched(lambda: _opened(url), lambda: remote_stamp(url), size_when_found)


def _opened(url: str) -> "_RemoteFile":
    with as_os_error(url):
        system, path = file_system(url)
        return _RemoteFile(system.open(path, "rb"), url)


def remote_stamp(url: str) -> Stamp:
    with as_os_error(url):
        system, path = file_system(url)
        system.invalidate_cache(path)
        info = system.info(path)
    return Stamp(info.get("size") or 0, {key: value for key, value in info.items() if _VERSION_KEY.search(key)})


class _RemoteFile(io.RawIOBase):
    def __init__(self, file: Any, url: str) -> None:
        self._file = file
        self._url = url

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with as_os_error(self._url):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seekable(self) -> bool:
        with as_os_error(self._url):
            return bool(self._file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with as_os_error(self._url):
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with as_os_error(self._url):
            return int(self._file.tell())

    def close(self) -> None:
        with suppress(Exception):  # nothing was written, so nothing can be lost
            self._file.close()
        super().close()


def file_system(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise OSError("a URL needs fsspec: run `pip install '.[cluster]'` in a clone of tracecheck") from None
    system, path = url_to_fs(url)
    return system, path


@contextmanager
def as_os_error(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(describe(error, url)) from None
