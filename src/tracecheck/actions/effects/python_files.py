"""What Python's standard library does to files, given what is known of the arguments."""

import posixpath
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action
from tracecheck.actions.effects.files import transfer
from tracecheck.actions.effects.lines import lines_of, net, together
from tracecheck.actions.effects.site import SOME_WORD, Site
from tracecheck.actions.shell.syntax import Word

_LONGEST_TEXT = 200_000
_MOST_TEXT = 5_000_000
_MOST_REPLACEMENTS = 200
_OPENERS = frozenset({"open", "io.open", "codecs.open", "gzip.open", "bz2.open", "lzma.open"})
_JOINERS = frozenset({"Path", "pathlib.Path", "os.path.join"})
_REMOVERS = frozenset({"os.remove", "os.unlink", "shutil.rmtree"})
_MOVERS = frozenset({"os.rename", "os.replace", "shutil.move"})
_COPIERS = frozenset({"shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.copytree"})


class DottedName(Struct, frozen=True):
    """A module, or something in one, by its dotted name."""

    name: str


class PathObject(Struct, frozen=True):
    text: str | None


class Content(Struct, frozen=True):
    """A file's text, after each of these replacements of old by new."""

    path: str
    replacements: tuple[tuple[str, str], ...] = ()


class Handle(Struct, eq=False):
    """`parts` are what was written to it. `write` is None if it was opened only to be read."""

    path: str | None
    write: Action | None = None
    parts: "list[Value]" = []


# None is any value that is not known.
Value: TypeAlias = "str | DottedName | PathObject | Content | Handle | tuple[Value, ...] | None"


def bounded(parts: Sequence[str | None], joint: str = "") -> str | None:
    texts = [part for part in parts if part is not None]
    return joint.join(texts) if len(texts) == len(parts) and sum(map(len, texts)) <= _LONGEST_TEXT else None


class PythonFiles:
    def __init__(self, site: Site, argv: tuple[Value, ...]) -> None:
        self._site, self._argv = site, argv
        self._actions: list[Action] = []
        self._handles: list[Handle] = []
        self._read: set[str | None] = set()
        self._room = _MOST_TEXT

    def actions(self) -> list[Action]:
        for handle in self._handles:
            if handle.write is not None:
                self._describe(handle, handle.write)
        return self._actions

    def text(self, value: Value) -> str | None:
        text = value.text if isinstance(value, PathObject) else value if isinstance(value, str) else None
        self._room -= len(text or "")
        return text if self._room > 0 else None

    def path_of(self, parts: Sequence[Value]) -> PathObject:
        texts = [self.text(part) for part in parts]
        is_known = bool(texts) and bounded(texts) is not None
        return PathObject(posixpath.join(*(text or "" for text in texts)) if is_known else None)

    def concatenated(self, left: Value, right: Value) -> Value:
        if isinstance(left, Content) and isinstance(right, str):
            return self._replaced(left, "", right)
        return bounded([self.text(left), self.text(right)])

    def attribute(self, owner: Value, name: str) -> Value:
        if not isinstance(owner, DottedName):
            return None
        return self._argv if (owner.name, name) == ("sys", "argv") else DottedName(f"{owner.name}.{name}"[:100])

    def call(self, name: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        first, second = [*arguments, None, None][:2]
        if name in _OPENERS:
            mode = second if len(arguments) > 1 else keywords.get("mode", "r")
            return self._open(keywords.get("file", first), mode)
        if name in _JOINERS:
            path = self.path_of(arguments)
            return path.text if name == "os.path.join" else path
        if name in ("str", "os.fspath", "os.path.abspath", "os.path.expanduser"):
            return self.text(first)
        if name in _REMOVERS:
            self._actions += self._site.delete(self._word(first))
        elif name in _MOVERS or name in _COPIERS:
            self._actions += transfer(self._site, [self._word(first)], self._word(second), moves=name in _MOVERS)
        elif name == "os.chdir":
            self._site = self._site.within([self._word(first)])
        elif name in ("fileinput.input", "fileinput.FileInput") and ("inplace" in keywords or len(arguments) > 1):
            files = keywords.get("files", first)
            for file in files if isinstance(files, tuple) else [files]:
                self._actions += self._site.edit(self._word(file), UNSEEN_LINES, UNSEEN_LINES)
        else:
            self._hand_over([*arguments, *keywords.values()])
        return None

    def method(self, owner: Value, name: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        first, second = [*arguments, None, None][:2]
        if name in ("write_text", "write_bytes"):
            self._open(owner, "w").parts.append(first)
        elif name in ("read_text", "read_bytes"):
            return self.method(self._open(owner, "r"), "read", [], {})
        elif isinstance(owner, Handle):
            if name == "read" and owner.path is not None and not arguments:
                return Content(owner.path)
            if name not in ("close", "flush"):
                owner.parts.append(first if name == "write" else None)
        elif isinstance(owner, Content) and name == "replace" and isinstance(first, str) and isinstance(second, str):
            return self._replaced(owner, first, second)
        elif isinstance(owner, PathObject):
            return self._path_method(owner, name, arguments, keywords)
        elif name == "unlink" or (name == "open" and first in ("w", "wb", "a", "ab")):  # of a path that is not known
            return self._path_method(PathObject(None), name, arguments, keywords)
        else:
            self._hand_over([*arguments, *keywords.values()])
        return None

    def _path_method(self, path: PathObject, name: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        if name == "open":
            return self._open(path, arguments[0] if arguments else keywords.get("mode", "r"))
        if name in ("resolve", "absolute", "expanduser", "joinpath"):
            return self.path_of([path, *arguments])
        if name == "unlink":
            self._actions += self._site.delete(self._word(path))
        elif name == "touch":
            self._actions += self._site.edit(self._word(path), NO_LINES)
        elif name in ("rename", "replace") and len(arguments) == 1:
            self._actions += transfer(self._site, [self._word(path)], self._word(arguments[0]), moves=True)
        return None

    def _replaced(self, content: Content, old: str, new: str) -> Content | None:
        if len(content.replacements) >= _MOST_REPLACEMENTS:
            return None
        return Content(content.path, (*content.replacements, (old, new)))

    def _hand_over(self, values: list[Value]) -> None:
        """As to `json.dump` or `print`, which may write anything."""
        for value in values:
            if isinstance(value, Handle):
                value.parts.append(None)

    def _word(self, value: Value) -> Word:
        text = self.text(value)
        return SOME_WORD if text is None else Word(text)

    def _open(self, file: Value, mode: Value) -> Handle:
        word = self._word(file)
        handle = Handle(word.text if word.literal else None)
        if isinstance(mode, str) and set(mode).isdisjoint("wax+"):
            if word.literal and word.text not in self._read:
                self._read.add(word.text)
                self._actions += self._site.read(word)
            return handle
        mode = mode if isinstance(mode, str) else "r+"
        is_whole = "r" not in mode and "a" not in mode and handle.path not in self._read
        for action in self._site.edit(word, UNSEEN_LINES, NO_LINES if "a" in mode else UNSEEN_LINES, is_whole=is_whole):
            handle.write = action
            self._actions.append(action)
            self._handles.append(handle)
        return handle

    def _describe(self, handle: Handle, write: Action) -> None:
        match handle.parts:
            case [Content(path, replacements)] if path == handle.path and write.removed is UNSEEN_LINES:
                old, new = (bounded([self.text(pair[side]) for pair in replacements]) for side in (0, 1))
                if old is not None and new is not None:
                    added = together(lines_of(new) for _, new in replacements)
                    write.added, write.removed = net(added, together(lines_of(old) for old, _ in replacements))
            case [_, *_] as parts:
                texts = [self.text(part) for part in parts]
                whole = bounded(texts)
                shown = [UNSEEN_LINES, *(lines_of(text) for text in texts if text)]
                write.added = together(shown) if whole is None else lines_of(whole)
