"""The Python in a Markdown text."""

import re
from collections.abc import Iterator

# Matched only to be stepped over, since a fence in a string is data.
_STRING_OR_COMMENT = r"""\#[^\n]*+ | (?P<quote>'{3}|"{3}) (?:\\.|(?!(?P=quote)).)*+ (?P=quote)?
    | '(?:\\.|[^'\\\n])*+'? | "(?:\\.|[^"\\\n])*+"? """
_CODE_TOKEN = re.compile(
    rf"{_STRING_OR_COMMENT} | (?P<fence>`{{3,}}+|^[ \t]*+~{{3,}}+(?=[ \t]*+$))", re.M | re.S | re.X
)
# Models also open a block at the end of a sentence, and then they name its language.
_OPENING = re.compile(
    r"(?:^(?P<indent>[ \t]*+)|(?<![`~])(?=```py))(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$", re.M | re.I
)
# A Python block's label and attributes. Anything more on that line is code.
_PYTHON = re.compile(r"\s*+(?:$|[{.]*+(?:i?python|py(?![a-z])|tool_code)\S*+\s*+(?:(?:\{|title=|filename=).*)?)", re.I)


def unwrap(text: str) -> str | None:
    """The Python blocks as one program, or None if there is none. Other lines are blanked, to keep line numbers."""
    parts = []
    done = 0
    for start, end, indent in _python_blocks(text):
        parts.append("\n" * text.count("\n", done, start))
        parts.append("\n".join(line.removeprefix(indent) for line in text[start:end].split("\n")))
        done = end
    code = "".join(parts)
    return code if code.strip() else None


def _python_blocks(text: str) -> Iterator[tuple[int, int, str]]:
    opening = _OPENING.search(text)
    if opening is not None and _in_long_string(text, opening.start()):
        return  # a broken program that quotes Markdown, not Markdown
    while opening is not None:
        label = _PYTHON.match(opening["info"])
        is_python = label is not None
        start = opening.start("info") + label.end() if label else opening.end()
        closing = (_end_of_code if is_python else _end_of_other)(text, start, opening["fence"])
        if closing is None:
            # A lone bare fence may as well be the end of the code before it.
            if is_python and (opening["info"].strip() or not text[: opening.start()].strip()):
                yield start, len(text), opening["indent"] or ""
            elif is_python:
                yield opening.start(), len(text), ""  # left in, so that it is reported
            return
        if is_python:
            yield start, closing.start(), opening["indent"] or ""
        opening = _OPENING.search(text, closing.end())


def _in_long_string(text: str, position: int) -> bool:
    return any(token["quote"] and token.start() < position < token.end() for token in _CODE_TOKEN.finditer(text))


def _end_of_code(text: str, start: int, fence: str) -> re.Match[str] | None:
    return next((token for token in _CODE_TOKEN.finditer(text, start) if fence in (token["fence"] or "")), None)


def _end_of_other(text: str, start: int, fence: str) -> re.Match[str] | None:
    return re.compile(rf"{fence[0]}{{{len(fence)},}}+").search(text, start)
