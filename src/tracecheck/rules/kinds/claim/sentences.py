"""A model's Markdown, a sentence at a time."""

import re
from collections.abc import Iterator

# A line that stops in the middle of a sentence was only wrapped.
_WRAP = re.compile(r"(?:\n(?<=[a-z,]\n)|\r(?<=[a-z,]\r)\n)[ \t]*+(?=[a-z])")
# Each opens with the mark itself, which the engine finds far sooner than it tries a look-behind everywhere.
_END = re.compile(
    r"""[.!?。！？](?:(?<![.!?])|(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\..)[*_"'”’)]{0,4}(?=\s))"""  # noqa: RUF001
)
_FENCE = re.compile(r"^[ \t]*+```[^`\n]*+$", re.MULTILINE)


def sentences(text: str) -> Iterator[str]:
    """A list item or a heading ends with its line. A table row is one piece, and so is a fenced block."""
    fences, done = _FENCE.finditer(text if "```" in text else ""), 0
    for opening, closing in zip(fences, fences, strict=False):
        yield from _of_prose(text[done : opening.start()])
        yield text[opening.start() : closing.end()].strip()
        done = closing.end()
    yield from _of_prose(text[done:])


def _of_prose(text: str) -> Iterator[str]:
    for line in _WRAP.sub(" ", text).splitlines():
        ends = [] if line.lstrip().startswith("|") else [end.end() for end in _END.finditer(line)]
        pieces = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
        yield from filter(None, pieces)
