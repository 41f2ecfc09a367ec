"""From the TRACE arguments to a list of files, on this machine or at URLs."""

import glob
import os
from collections.abc import Iterable, Iterator

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import well_formed
from tracecheck.inputs.sources import STDIN, Source, is_trace_name, is_url
from tracecheck.report.diagnostics import Diagnostics

_ONE_MESSAGE = lazy_pattern(r"((?:.*[/\\])?messages)[/\\]message_(\d{1,9})\.json(?:\.gz|\.zst)?")


def find_sources(arguments: Iterable[str], diagnostics: Diagnostics, others: list[Source]) -> list[Source]:
    """Each trace once, in a fixed order. A folder's other files go to `others`. A path to no file is an error."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        if is_url(argument):
            from tracecheck.inputs.find_remote import find_remote

            sources |= {
                source.path: source
                for source in find_remote(argument, diagnostics)
                if source.path not in sources or not _is_trace(sources[source.path])
            }
            continue
        paths = [argument] if argument == STDIN or os.path.lexists(argument) else _matching(argument)
        if not paths:
            cause = "no file matches this pattern" if glob.has_magic(argument) else "no such file or folder"
            diagnostics.error(well_formed(argument), None, cause)
        elif all(map(os.path.isdir, paths)):
            diagnostics.folders.setdefault(well_formed(argument), False)
        for path in sorted(paths):
            found = (
                _walk(path, well_formed(argument), diagnostics) if os.path.isdir(path) else [Source(path, _size(path))]
            )
            for source in found:
                key = STDIN if source.path == STDIN else os.path.realpath(source.path)
                if key in sources and not _is_trace(sources[key]):
                    del sources[key]  # it may be a trace under this name
                first = sources.setdefault(key, source)
                if first.folder != source.folder and source.folder is not None and _is_trace(source):
                    diagnostics.folders[source.folder] = True  # it is read under an earlier argument
    others += [source for source in sources.values() if not _is_trace(source)]
    return list(filter(_is_trace, sources.values()))


def with_folders_joined(sources: list[Source]) -> list[Source]:
    """Strands saves each message in a file of its own, so their folder is one trace."""
    numbered: dict[str, list[tuple[int, Source]]] = {}
    in_order: list[Source | str] = []
    for source in sources:
        if "message_" not in source.path or not (found := _ONE_MESSAGE.fullmatch(source.path)):
            in_order.append(source)
            continue
        if found[1] not in numbered:
            in_order.append(found[1])
        numbered.setdefault(found[1], []).append((int(found[2]), source))
    return [one if isinstance(one, Source) else _joined(one, numbered[one]) for one in in_order]


def _joined(folder: str, numbered: list[tuple[int, Source]]) -> Source:
    parts = tuple(source for _, source in sorted(numbered, key=lambda pair: pair[0]))
    return Source(folder, sum(part.size for part in parts), parts[0].folder, parts=parts)


def _matching(pattern: str) -> list[str]:
    """`**` enters hidden folders, as a folder argument does, since agents keep their logs in such places."""
    paths = glob.glob(pattern, recursive=True, include_hidden="**" in pattern)
    return [path for path in paths if ".git" not in path.split(os.sep) and not os.path.basename(path).startswith("._")]


def _walk(root: str, argument: str, diagnostics: Diagnostics) -> Iterator[Source]:
    def unlistable(error: OSError) -> None:
        diagnostics.error(well_formed(str(error.filename)), None, f"cannot list this folder: {error.strerror}")

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=unlistable, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name for name in subfolders if name != ".git" and os.path.realpath(os.path.join(folder, name)) not in seen
        )
        for name in sorted(set(names) - {".gitignore"}):  # a guard leaves one among its journals
            path = os.path.join(folder, name)
            yield Source(path, _size(path), argument)


def _is_trace(source: Source) -> bool:
    if source.folder is None:
        return True
    return is_trace_name(os.path.basename(source.path.partition("::")[0] if source.is_remote else source.path))


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0  # opening it will say why
