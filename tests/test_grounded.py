import random
import re

import pytest

from helpers import call, model, result, rule, start, start_call, user
from tracecheck.predicates.tokens import TokenSearch

RULE = rule("grounded", 'tool = "use"\nfield = "v"')


def use(value):
    return call("use", {"v": value})


@pytest.mark.parametrize(
    ("source", "value", "found"),
    [
        ("cancel AB12.", "AB12", True),
        ("cancel AB12", "AB1", False),
        ("cancel AB12", "ab12", False),
        ("mia_li_3668", "mia_li", False),
        ("取消AB12订单", "AB12", True),
        ("mail <mia@x.org>.", "mia@x.org", True),
        ("mail amia@x.org", "mia@x.org", False),
        ("Mia Wu and Bo Li", "Mia Li", False),
        (["Mia", "Li"], "Mia Li", False),
        ("see /src/a.py", "/src/a.py", True),
        ("see /home/src/a.py", "/src/a.py", False),
        ("pay $1,250.00.", 1250, True),
        ("pay 12.5", 12, False),
        ("pay 12.5", "5", False),
        ("at -5", -5, True),
        ("3-5", -5, False),
        ({"n": 7.0}, 7, True),
        ({"n": 7.0}, "7", True),
        ({"n": True}, 1, False),
        ({"n": 10**25 + 1}, 10**25 + 1, True),
        ({"n": 10**25 + 1}, 10**25 + 2, False),
        ('{"a": "x\\nZo\\u00eb"}', "Zoë", True),
        ('{"a": "x\\nAB"}', "nAB", False),
        ({"card_1": {}}, "card_1", True),
        ("A and 2", [{"id": "A", "n": 2, "paid": True}], True),
        ("A and 2", [{"id": "A", "n": 3}], False),
    ],
)
def test_whole_tokens(project, source, value, found):
    assert project.findings(RULE, [call("get", output=source), use(value)]) == ([] if found else ["grounded@2"])


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ([{"type": "system", "text": "X"}, use("X")], []),
        ([model("X"), use("X"), user("X"), use("X")], ["grounded@2"]),
        ([call("get", ok=False, output="X"), use("X")], ["grounded@2"]),
        ([start_call("get", id=1), use("X"), result(1, output="X"), use("X")], ["grounded@2"]),
        ([call("use", {"v": "X"}, output="X")], ["grounded@1"]),
        ([call("use"), use(None), use(" "), use([])], ["grounded@1", "grounded@2", "grounded@3"]),
        ([{**use("X"), "args": None}, use(True)], ["grounded?@1", "grounded?@2"]),
        ([call("get"), use("X")], ["grounded?@2"]),
        ([start(unknown=["user"]), use("X")], ["grounded?@2"]),
    ],
)
def test_what_counts_as_a_source(project, trace, expected):
    assert project.findings(RULE, trace) == expected


def test_the_search_agrees_with_a_regex():
    rng = random.Random(1)
    for _ in range(200):
        left = {"".join(rng.choices("ab -", k=rng.randint(1, 6))) for _ in range(30)}
        search = TokenSearch(left)
        for _ in range(5):
            text = "".join(rng.choices("ab -", k=30))
            expected = {value for value in left if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text)}
            assert set(search.newly_in(text)) == expected
            left -= expected
