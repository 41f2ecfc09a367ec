import random
import re

import pytest
from markdown_it import MarkdownIt

from tracecheck._util.text import printable
from tracecheck.output.common.markdown_text import code, escape, table
from tracecheck.output.common.page import inert

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub or GitLab would act on in text outside code, after parsing.
SITE_SYNTAX = re.compile(r"[@#$~&\[{]|[!%]\w|:\w+:|://|www\.|\b(GH-1|deadbeef)\b|^/")
MARKUP = [
    *[
        "<b>x</b>",
        "<!--",
        "[a](b)",
        "![a](b)",
        "[a]: b",
        "[^1]",
        "[[_TOC_]]",
        "{+ a +}",
        "&amp;",
        "*a*",
        "_a_",
        "~~a~~",
    ],
    *["https://a.example", "www.a.example", "a@b.example", "@all", "#1", "a/b#1", "GH-1", "deadbeef", "!1", "%1", "~a"],
    *[":tada:", "$a$", "$`a`$", "a|b", "a\\|b", "|", "\\", "`", "``a`", "a\nb", "\r", "\u2028", "\x1b[2J", "\u202e"],
    *["# a", "> a", "- a", "+ a", "1. a", "1)", "---", "===", "```", "    a", "/close", "::error::a", "##[error]a"],
]


def texts():
    rng = random.Random(0)
    pieces = [*MARKUP, *" _`\\|:!(-" * 4, *"a1é" * 8]
    return [*MARKUP, *("".join(rng.choices(pieces, k=rng.randint(2, 6))) for _ in range(700))]


def shown(inline):
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    assert not any(SITE_SYNTAX.search(child.content) for child in inline.children if child.type == "text")
    return "".join(child.content for child in inline.children)


@pytest.mark.parametrize("write", [escape, code])
def test_text_stays_text_in_prose_and_in_a_cell(write):
    for text in filter(str.strip, texts()):
        written, expected = write(text), inert(printable(text))
        expected = expected.strip() if write is escape else expected
        assert written.isprintable()
        assert inert(written) == written
        opening, inline, _ = MARKDOWN.parse(written)
        assert (opening.type, shown(inline)) == ("paragraph_open", expected)
        cells = [token for token in MARKDOWN.parse(table(["a", "b"], [[written, "end"]])) if token.type == "inline"]
        assert list(map(shown, cells)) == ["a", "b", expected, "end"]


@pytest.mark.parametrize(
    "text", ["refund_over-limit.2", "runs/a.jsonl:12", 'Called "get_order" (twice): 50% → 25%!', "退款 café", ""]
)
def test_ordinary_text_is_left_alone(text):
    assert escape(text) == text


def test_raw_text():
    assert escape("(see [input]); f(#1), (#2)") == "(see `[input]`); `f(#1)`, (`#2`)"
    assert escape("ask @all about #1") == "ask `@all` about `#1`"
    assert [code("a_b"), code("`a"), code("a|b"), code("")] == ["`a_b`", "`` `a ``", r"`a`\|`b`", ""]
    assert table(["a", "b"], [["1", ""]]) == "| a | b |\n| --- | --- |\n| 1 |  |"
