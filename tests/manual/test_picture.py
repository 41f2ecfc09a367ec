import html
import re

import pytest

pytest.importorskip("pty")


def words(svg):
    return html.unescape(" ".join(re.findall(r"<text[^>]*>([^<]*)</text>", svg))).split()


def test_the_readmes_picture_is_what_the_command_prints():
    from picture import PICTURE, drawn

    assert "FAIL:" in (shown := words(PICTURE.read_text("utf-8")))
    assert shown == words(drawn()), "run: python tests/picture.py"
