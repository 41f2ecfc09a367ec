"""Python that the trace shows: in `-c`, on the standard input, or in a script that the run wrote."""

import re
from collections.abc import Iterator

from tracecheck._util.truth import Unknown
from tracecheck.actions.action import UNSEEN_LINES, Action
from tracecheck.actions.effects.lines import text_of
from tracecheck.actions.effects.site import Site
from tracecheck.actions.effects.streams import given
from tracecheck.actions.shell.syntax import Word

PYTHON_NOT_READ = Unknown("its Python may write a file, but could not be read")
is_python = re.compile(r"(?:python|pypy)[\d.]*+|py").fullmatch
_MAY_TOUCH_FILES = re.compile(r"open\b|_text\b|_bytes\b|shutil|unlink|remove|rename|os\.replace|touch|fileinput").search
_MAY_WRITE = re.compile(r"\.write(?:_text|_bytes|lines)?\(").search
_OPTION = re.compile(r"-[^-cmWX]*+([cmWX]?)(.*)", re.DOTALL).fullmatch


def python(site: Site) -> Iterator[Action]:
    found = _program(site)
    if found is None or not _MAY_TOUCH_FILES(found[0].text):
        return
    from tracecheck.actions.effects.python_code import actions_in

    actions = actions_in(site, *found)
    if actions is not None:
        yield from actions
    elif _MAY_WRITE(found[0].text):  # it may be valid in a newer Python, or once the shell has filled it in
        yield Action("write", PYTHON_NOT_READ, added=UNSEEN_LINES, removed=UNSEEN_LINES, by=site.by)


def _program(site: Site) -> tuple[Word, list[Word]] | None:
    """Its code, and its `sys.argv`."""
    rest = site.by.words[::-1]
    if not rest[-1].text.endswith(".py"):
        rest.pop()
    while rest and rest[-1].text != "-" and (option := _OPTION(rest[-1].text)):
        word = rest.pop()
        if option[1]:
            value = Word(option[2], literal=word.literal) if option[2] or not rest else rest.pop()
            if option[1] in "cm":
                return (value, [Word("-c"), *rest[::-1]]) if option[1] == "c" else None
    if rest and rest[-1].text != "-":
        text = site.text(rest[-1])
    elif isinstance(site.by.stdin, Word):
        return site.by.stdin, rest[::-1]
    else:
        text = text_of(given(site))
    return None if text is None else (Word(text), rest[::-1])
