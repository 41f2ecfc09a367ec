import random
import re

import pytest

from helpers import call, model, result, rule, start, start_call, user
from tracecheck.rules.kinds.grounded.tokens import TokenSearch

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
        ("my $1,200 today", 200, False),
        ("my $1,200 today", 1, False),
        ("my $1,200 today", "200", False),
        ("my 1,200 USD", "200 USD", False),
        ("my $1,200, today", 1200, True),
        ("my $1,200 today", "1200", True),
        ("my $1,200 today", "$1,200", True),
        ("Bob,25,100", 100, True),
        ("2024-05-14,200", 200, True),
        ("sizes [100,200]", 200, True),
        ("100, 200", 200, True),
        ("to bob@x.com.evil", "bob@x.com", False),
        ("to bob@x.com-evil.org", "bob@x.com", False),
        ("to al.bob@x.com", "bob@x.com", False),
        ("to 'bob+a@x.com'.", "bob+a@x.com", True),
        ("to bob@x.com.", "x.com", True),
        ("see https://x.com:8080/a", "x.com", True),
        ("see evil.x.com or my-x.com or x.com.evil or x.com@evil.org", "x.com", False),
        ("see 10.0.0.1.evil.org", "10.0.0.1", False),
        ("see https://x.com.evil/ or https://x.com@evil.org", "https://x.com", False),
        ("see https://x.com/a/b or https://x.com/a-b or https://x.com/a?b", "https://x.com/a", False),
        ("see (https://x.com/a/).", "https://x.com/a", True),
        ("see [https://x.com/a](https://y.com)", "https://x.com/a", True),
        ("see https://x.com/A_(b).", "https://x.com/A_(b)", True),
        ("in src/app.py:12", "app.py", True),
        ("born on March 9, 1999.", "1999-03-09", True),
        ("on the 9th of mar. 1999", "1999-03-09", True),
        ("09-MAR-1999", "1999-03-09", True),
        ("3/9/1999", "1999-03-09", True),
        ("9.3.1999", "1999-03-09", True),
        ("at 1999-03-09T10:00Z", "1999-03-09", True),
        ("March 19, 1999", "1999-03-09", False),
        ("March 9, 1998, not 1999-01-01", "1999-03-09", False),
        ("9 March 1998, not 1999-01-01", "1999-03-09", False),
        ("March 9th", "1999-03-09", False),
        (["Today is 1999-01-01.", "March 9th"], "1999-03-09", True),
        ('"x\\nZo\\u00eb"', "Zoë", True),
        ('"{\\"a\\": \\"x\\\\nAB\\"}"', "AB", True),
        ("{'a': 'x\\nAB', 'b': None}", "AB", True),
        ("{'AB'}", "AB", True),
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
        ([call("get"), use("X")], ["grounded@2"]),
        ([start(unknown=["tool_outputs"]), use("X"), use("X")], ["grounded@2", "grounded?@3"]),
        ([start(unknown=["user"]), call("use")], ["grounded@2"]),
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
