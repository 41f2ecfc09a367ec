"""What import-linter cannot check of the source's shape."""

import re
from collections import Counter

from helpers import ROOT


def test_no_two_classes_have_one_name():
    texts = (path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class (\w+)", text))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
