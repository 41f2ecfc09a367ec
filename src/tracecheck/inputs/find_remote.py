"""From a URL among the TRACE arguments to a list of files."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from tracecheck.inputs.remote import WEB, as_os_error, file_system, shown
from tracecheck.inputs.sources import Source, is_trace_name
from tracecheck.report.diagnostics import Diagnostics

# What fsspec knows of a file: its "name", "type" and "size".
Info = dict[str, Any]


def find_remote(url: str, diagnostics: Diagnostics) -> list[Source]:
    """A file, the traces in a folder, or what a pattern matches. A URL that leads to no file is an error."""
    try:
        with as_os_error(url):
            return list(_RemoteFinder(url, diagnostics).sources())
    except OSError as error:
        diagnostics.error(shown(url), None, str(error))
        return []


def _has_nameless_folder(listing: list[Info], start: str) -> bool:
    """A key such as "d//a.json" is in one, and it cannot be listed on its own."""
    return any(info["name"] == start and info["type"] == "directory" for info in listing)


class _RemoteFinder:
    def __init__(self, url: str, diagnostics: Diagnostics) -> None:
        self._url = url
        self._diagnostics = diagnostics
        self._system, self._path = file_system(url)
        self._seen: set[str] = set()

    def sources(self) -> Iterator[Source]:
        if self._url.lower().startswith(WEB):  # the web has no folders, and its "?" is no wildcard
            yield Source(self._url, self._system.info(self._path).get("size") or 0)
            return
        try:
            info = self._system.info(self._path)
        except FileNotFoundError:
            if not glob.has_magic(self._path):
                raise
            matches = self._matches()
        else:
            # A store may hold both an object and a folder of one name.
            means_folder = self._url.partition("::")[0].endswith("/")
            matches = [(self._url, {**info, "type": "directory"} if means_folder else info)]
        if all(info["type"] == "directory" for _, info in matches):
            self._diagnostics.folders.setdefault(shown(self._url), False)
        for url, info in matches:
            if info["type"] == "directory":
                yield from self._walk(url, info["name"])
            else:
                yield Source(url, info.get("size") or 0)

    def _matches(self) -> list[tuple[str, Info]]:
        """A match's URL is made from the pattern's, since fsspec's paths leave out the host and the login."""
        found = self._system.glob(self._path, detail=True)
        fixed = re.split(r"[*?\[]", self._path)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        matches = list(found.items())
        if self._system.async_impl:
            matches += self._missed_in_a_store(folder, found)
        if not matches:
            raise OSError("no file matches this pattern")
        first, chain, rest = self._url.partition("::")
        start = first.rstrip("/").removesuffix(self._path[len(folder) :].rstrip("/"))
        matches.sort(key=lambda match: match[0])
        return [(start + path[len(folder) :] + chain + rest, info) for path, info in matches]

    def _missed_in_a_store(self, folder: str, found: dict[str, Info]) -> Iterator[tuple[str, Info]]:
        """fsspec's glob passes over a key with "//" in it, and one that is also the name of a folder."""
        from fsspec.utils import glob_translate

        if "**" in self._path or (folder and _has_nameless_folder(self._system.ls(folder, detail=True), folder)):
            fits = re.compile(glob_translate(re.sub("/+", "/", self._path))).match
            for key, info in self._keys(folder):
                path = PurePosixPath(key)
                in_match = is_trace_name(path.name) and any(fits(str(parent)) for parent in path.parents)
                if "//" in key and not key.endswith("/") and (fits(str(path)) or in_match):
                    yield key, info
        self._system.invalidate_cache()
        for key, info in found.items():
            if info["type"] == "directory" and is_trace_name(key) and self._system.isfile(key):
                yield key, self._system.info(key)

    def _walk(self, url: str, folder: str) -> Iterator[Source]:
        real = os.path.realpath(folder) if getattr(self._system, "local_file", False) else folder
        if real in self._seen:
            return
        self._seen.add(real)
        start = folder.rstrip("/") + "/"
        try:
            with as_os_error(url):
                listing = self._system.ls(folder, detail=True)
                if is_trace_name(folder):  # an object may have this name too, and would be opened as the folder
                    self._system.invalidate_cache(folder)
                if _has_nameless_folder(listing, start):
                    listing = [*listing, *(info for key, info in self._keys(folder) if key.startswith(start + "/"))]
        except OSError as error:
            self._diagnostics.error(shown(url), None, f"cannot list this folder: {error}")
            return
        first, chain, rest = url.partition("::")
        for info in sorted(listing, key=lambda info: (info["type"] == "directory", info["name"])):
            path = info["name"].rstrip("/")
            is_folder = info["type"] == "directory"
            if not is_folder and info["name"].endswith("/") and info.get("size"):
                self._cannot_open(f"{first.removesuffix('/')}/{info['name'].removeprefix(start)}")
            if path == folder.rstrip("/") or (info["name"].endswith("/") and not is_folder):  # a folder's marker
                continue
            name = path.rpartition("/")[2]
            below = path.removeprefix(start) if path.startswith(start) else name
            inner = f"{first.removesuffix('/')}/{below}{chain}{rest}"
            if is_folder:
                yield from self._walk(inner, path) if name != ".git" else ()
            else:
                yield Source(inner, info.get("size") or 0, shown(self._url))

    def _cannot_open(self, url: str) -> None:
        if is_trace_name(url.rstrip("/").rpartition("/")[2]):
            self._diagnostics.error(shown(url), None, 'cannot read an object whose key ends with "/"')
        else:
            self._diagnostics.skip_file(shown(url))

    def _keys(self, folder: str) -> list[tuple[str, Info]]:
        """Every object below a folder of a store, from one flat listing."""
        found = self._system.find(folder, detail=True)
        self._system.invalidate_cache()  # s3fs works out folders from it, and leaves out some keys
        return [(key, info) for key, info in found.items() if ".git" not in key.removeprefix(folder).split("/")]
