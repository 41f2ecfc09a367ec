"""The text that a command prints or is given, as far as the script shows it."""

import re

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Lines
from tracecheck.actions.argv import argv_of, program_name
from tracecheck.actions.effects.lines import lines_in, together
from tracecheck.actions.effects.site import Site, is_exact
from tracecheck.actions.shell.escapes import decode_ansi_c
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Redirect, Word

_IS_ECHO_OPTION = re.compile(r"-[neE]++").fullmatch
_CONVERSION = re.compile(r"(%[^a-zA-Z%]*+[a-zA-Z%]?)")
_LONGEST_PIPELINE = 8
_LONGEST_PRINTED = 1_000_000


def printed(site: Site, depth: int = 0) -> Lines:
    invocation = site.by
    program, arguments = program_name(invocation), invocation.words[1:]
    if program == "echo":
        return _echoed(arguments)
    if program == "printf":
        return _formatted(arguments[1:] if arguments and arguments[0].text == "--" else arguments)
    if program == "Write-Output":
        return together(map(lines_in, arguments)) if arguments or invocation.piped_from is None else given(site, depth)
    if program == "tee":
        return given(site, depth)
    if program == "cat" and not (argv := argv_of(invocation)).flags:
        sources = argv.operands or [Word("-")]
        if len(sources) <= _LONGEST_PIPELINE and sum(word.text == "-" for word in sources) < 2:
            return together(given(site, depth) if word.text == "-" else site.lines(word) for word in sources)
    if program in ("", ":", "true") and all(map(_only_prints, invocation.inner)):
        return together(printed(Site(one, one.folder, site.written)) for one in invocation.inner)
    return UNSEEN_LINES


def given(site: Site, depth: int = 0) -> Lines:
    """On its standard input."""
    invocation = site.by
    if isinstance(invocation.stdin, Word):
        return lines_in(invocation.stdin)
    if inputs := [one for one in invocation.redirects if one.sets_stdin]:
        return site.lines(inputs[-1].target) if inputs[-1].operator == "<" else UNSEEN_LINES
    writer = invocation.piped_from
    if writer is None or depth > _LONGEST_PIPELINE or any(map(takes_stdout, writer.redirects)):
        return UNSEEN_LINES
    if not writer.program and not writer.inner:  # a PowerShell expression, whose value is not worked out
        return UNSEEN_LINES
    return printed(Site(writer, writer.folder, site.written), depth + 1)


def takes_stdout(redirect: Redirect) -> bool:
    return redirect.descriptor in ("", "1", "*") and not redirect.operator.startswith("<")


def _only_prints(invocation: Invocation) -> bool:
    is_plain = invocation.piped_to is None and not invocation.redirects and all(map(is_exact, invocation.words))
    return is_plain and invocation.program in ("echo", "printf")


def _echoed(arguments: list[Word]) -> Lines:
    first = next((at for at, word in enumerate(arguments) if not _IS_ECHO_OPTION(word.text)), len(arguments))
    options, words = "".join(word.text for word in arguments[:first]), arguments[first:]
    text = " ".join(word.text for word in words)
    text = decode_ansi_c(text) if "e" in options else text
    return _shown(text if "n" in options else f"{text}\n", words)


def _formatted(arguments: list[Word]) -> Lines:
    if not arguments or arguments[0].text == "-v":
        return NO_LINES
    pieces = _CONVERSION.split(arguments[0].text)
    if not set(pieces[1::2]) <= {"%s", "%b", "%d", "%%"} or len(arguments[0].text) * len(arguments) > _LONGEST_PRINTED:
        return UNSEEN_LINES
    values, parts = [word.text for word in arguments[:0:-1]], []
    takes_values = any(piece != "%%" for piece in pieces[1::2])
    while True:  # the format is used again while there are values
        for index, piece in enumerate(pieces):
            if index % 2 == 0 or piece == "%%":
                parts.append("%" if index % 2 else decode_ansi_c(piece))
            elif values:
                parts.append(decode_ansi_c(values.pop()) if piece == "%b" else values.pop())
        if not (values and takes_values):
            return _shown("".join(parts), arguments)


def _shown(text: str, words: list[Word]) -> Lines:
    if any(word.is_pattern or not (word.literal or word.text) for word in words):
        return UNSEEN_LINES
    return lines_in(Word(text, literal=all(word.literal for word in words)))
