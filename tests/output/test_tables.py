import pytest

from tracecheck.output.common.page import Layout, Page

LONG_ID = "a-rule-with-a-name-that-is-much-too-long-for-the-screen"


def drawn(layout, *rows):
    page = Page(layout)
    page.table(("rule", "failed"), rows)
    return page.text().splitlines()


def test_a_log_gets_plain_rows_that_are_never_folded():
    assert drawn(Layout(width=30), [LONG_ID, "7"], ["[/b]", "1,000"]) == [
        f"{'rule':{len(LONG_ID)}}  failed",
        f"{LONG_ID}       7",
        f"{'[/b]':{len(LONG_ID)}}   1,000",
    ]


def test_a_terminal_gets_borders_and_nothing_is_cut():
    lines = drawn(Layout(width=40, borders=True), [LONG_ID, "7"])
    assert (lines[0][0], {len(line) for line in lines}) == ("╭", {40})
    assert "".join(line.split("│")[1].strip() for line in lines[3:-1]) == LONG_ID


@pytest.mark.parametrize("borders", [False, True])
def test_a_cell_stays_text(borders):
    text = "\n".join(drawn(Layout(borders=borders), ["::error::[red]:smile:\x1b[2J", "1"]))
    assert ": :error::[red]:smile:\\x1b[2J" in text
