"""sed: the files that it reads or edits, and what its script shows of the edit."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tracecheck.actions.action import UNSEEN_LINES, Action, Lines
from tracecheck.actions.argv import Argv
from tracecheck.actions.effects.lines import lines_of, net, together, without_expansions
from tracecheck.actions.effects.site import SOME_WORD, Site, named
from tracecheck.actions.effects.streams import given
from tracecheck.actions.effects.substitutions import samples_of, substitution
from tracecheck.actions.shell.syntax import Word

_IN_PLACE = ("-i", "--in-place")
_IS_SUFFIX = re.compile(r"(?:\.\w++|~)?").fullmatch
_BETWEEN_COMMANDS = re.compile(r"[\s;}]*+")
_BLANKS = re.compile(r"[ \t]*+")
_LINE_NUMBER = re.compile(r"[\d$+~]*+")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_REST_OF_COMMAND = re.compile(r"[^\n;}]*+")
_FLAGS = re.compile(r"[gpiImMe\d]*+")
_ADDRESS_FLAGS = re.compile(r"[IM]*+")
_TEXT_START = re.compile(r"[ \t]*+(?:\\\n|\\)?")
_TEXT = re.compile(r"(?:[^\n\\]++|\\.?)*+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_PIECE = re.compile(r"\\.|.", re.DOTALL)
_BRACKETS = re.compile(r"\[\^?+\]?+(?:\[:\w{1,8}:\]|[^\]\n]){0,200}+\]")


def sed(site: Site, argv: Argv) -> Iterator[Action]:
    operands = argv.operands
    edits = argv.has(*_IN_PLACE) or bool(argv.values_of(*_IN_PLACE))
    if argv.has("-i") and len(operands) > 1 and _is_backup_suffix(operands[0], site.by.words):
        operands = operands[1:]
    scripts = argv.values_of("-e", "--expression")
    for file in argv.values_of("-f", "--file"):
        text = site.text(file)
        scripts.append(SOME_WORD if text is None else Word(text))
    if not scripts:
        scripts, operands = operands[:1], operands[1:]
    text = "\n".join(word.text for word in scripts)
    if not edits:
        yield from site.read(*named(operands))
        if "w" not in text:
            return
    script = _Script(text, site, is_extended=argv.has("-E", "-r", "--regexp-extended"))
    script.read()
    if argv.has("-n", "--quiet", "--silent"):
        script.removed.append(UNSEEN_LINES)
    added, removed = net(together(script.added), together(script.removed))
    is_literal = all(word.literal for word in scripts)
    if not is_literal:
        added, removed = without_expansions(added.known), without_expansions(removed.known)
    for file in operands if edits else ():
        yield from site.edit(file, added, removed)
    for output in script.outputs:
        yield from site.write(Word(output, literal=is_literal))


def _is_backup_suffix(operand: Word, words: list[Word]) -> bool:
    """On macOS and the BSDs, it is the word after `-i`."""
    option = next(before.text for before, word in pairwise(words) if word is operand)
    return option.startswith("-") and option.endswith("i") and operand.literal and bool(_IS_SUFFIX(operand.text))


def delimited(text: str, start: int, delimiter: str, *, has_brackets: bool = False) -> tuple[str, int] | None:
    """The text up to the delimiter, and the position after that."""
    at = start
    while piece := (has_brackets and _BRACKETS.match(text, at)) or _PIECE.match(text, at):
        if piece[0] == delimiter:
            body = text[start:at]
            return body.replace("\\|", "[|]") if delimiter == "|" and has_brackets else body, piece.end()
        at = piece.end()
    return None


class _NotUnderstoodError(Exception):
    pass


class _Script:
    def __init__(self, text: str, site: Site, *, is_extended: bool) -> None:
        self.added: list[Lines] = []
        self.removed: list[Lines] = []
        self.outputs: list[str] = []
        self._text, self._at = text, 0
        self._site, self._is_extended = site, is_extended
        self._last_regex = ""
        self._files_read: set[str] = set()

    def read(self) -> None:
        try:
            self._take(_BETWEEN_COMMANDS)
            while self._at < len(self._text):
                self._read_command(self._addresses())
                self._take(_BETWEEN_COMMANDS)
        except _NotUnderstoodError:
            self._doubt_both()

    def _read_command(self, addressed: list[Lines]) -> None:
        command = self._next()
        if command == "{":  # as in `/x/{d}`
            self._take(_BLANKS)
            if self._skip("d"):
                self.removed += addressed
        elif command == "s":
            self._read_substitution()
        elif command in "aic":
            self._take(_TEXT_START)
            text = _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), self._take(_TEXT))
            self.added.append(lines_of(f"{text}\n"))
            self.removed += addressed if command == "c" else ()
        elif command == "d":
            self.removed += addressed
        elif command in "rR":
            self._read_file(self._take(_REST_OF_LINE).strip())
        elif command in "wW":
            self.outputs.append(self._take(_REST_OF_LINE).strip())
        elif command == "#":
            self._take(_REST_OF_LINE)
        elif command in ":btTnpPqQNDgGhHxz=l":
            self._take(_REST_OF_COMMAND)
            if command not in ":btTn":
                self._doubt_both()
        else:
            raise _NotUnderstoodError

    def _read_file(self, name: str) -> None:
        if name not in self._files_read:
            self._files_read.add(name)
            self.added.append(given(self._site) if name == "/dev/stdin" else self._site.lines(Word(name)))

    def _read_substitution(self) -> None:
        delimiter = self._next()
        regex, replacement = self._regex(delimiter), self._up_to(delimiter)
        added, removed = substitution(regex, replacement, is_extended=self._is_extended)
        self.added.append(UNSEEN_LINES if "e" in self._take(_FLAGS) else added)
        self.removed.append(removed)

    def _addresses(self) -> list[Lines]:
        """What they show of the lines that they select."""
        shown = [UNSEEN_LINES, self._address()]
        if self._skip(","):
            shown.append(self._address())
        if self._skip("!"):
            self._take(_BLANKS)
            return [UNSEEN_LINES]
        return shown

    def _address(self) -> Lines:
        self._take(_BLANKS)
        shown = UNSEEN_LINES
        if self._text.startswith(("/", "\\"), self._at):
            self._skip("\\")
            shown = samples_of(self._regex(self._next()), is_extended=self._is_extended).lines
            self._take(_ADDRESS_FLAGS)
        else:
            self._take(_LINE_NUMBER)
        self._take(_BLANKS)
        return shown

    def _regex(self, delimiter: str) -> str:
        """An empty one stands for the one before."""
        regex = self._up_to(delimiter, has_brackets=True)
        regex, self._last_regex = regex or self._last_regex, regex  # only once, to keep the work linear
        return regex

    def _up_to(self, delimiter: str, *, has_brackets: bool = False) -> str:
        found = delimited(self._text, self._at, delimiter, has_brackets=has_brackets)
        if found is None:
            raise _NotUnderstoodError
        body, self._at = found
        return body

    def _doubt_both(self) -> None:
        self.added.append(UNSEEN_LINES)
        self.removed.append(UNSEEN_LINES)

    def _next(self) -> str:
        if self._at >= len(self._text):
            raise _NotUnderstoodError
        self._at += 1
        return self._text[self._at - 1]

    def _skip(self, prefix: str) -> bool:
        if found := self._text.startswith(prefix, self._at):
            self._at += len(prefix)
        return found

    def _take(self, pattern: re.Pattern[str]) -> str:
        """The pattern must match the empty text too."""
        found = pattern.match(self._text, self._at)
        assert found is not None
        self._at = found.end()
        return found[0]
