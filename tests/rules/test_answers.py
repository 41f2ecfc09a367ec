import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecheck.rules.gates.answers import agreement

SAME = [
    ("1,000", "1000.0"),
    ("1e3", "The total is $1,000."),
    ("0.5", r"So we get \boxed{\frac{1}{2}}."),
    (".5", "1/2"),
    ("-5", "x = \u22125"),
    ("2 million", "2,000,000"),
    ("There are three.", "3"),
    ("The answer is 42 because 6 * 7 makes it, as in step 2.", "**Answer:** 42"),
    ("The answer is 41. No, wait: the answer is 42.", "6 * 7 = 42"),
    ("16 - 7 = 9 eggs.\n#### 18", "She earns $18 at the market."),
    ("It is 42. Let me know if you need more!", "42 apples. Hope this helps."),
    ("It is 42, not 43.", "42"),
    ("<think>Perhaps the answer is 7.</think>8", "8"),
    ("Yes, since 3 > 2.", "yes"),
    ("The answer is (B).", "B) Paris"),
    ("Paris", "The capital of France is Paris."),
    ("It isn't safe.", "it is not safe"),
    ('{"a": 1, "b": [true]}', 'Here:\n```json\n{"b":[true],"a":1.0}\n```'),
]
DIFFERENT = [
    ("A, B", "A, C"),
    ("3.14", "2.14"),
    ("-5", "5"),
    ("-$5", "$5"),
    ("the answer is 42", "the answer is 43"),
    ("12345678901234567890123", "12345678901234567890124"),
    ("1/2", "3/2"),
    ("5 million", "5"),
    ("It is 5 km.", "It is 5 miles."),
    ("The roots are 2 and 3.", "The roots are 1 and 3."),
    ("1, 2, 3", "2, 1, 3"),
    ("It ships on 2025-01-05.", "It ships on 2025-02-05."),
    ("Use version 1.2.3", "Use version 2.2.3"),
    ("yes", "no"),
    ("Yes, it is 7.", "No, it is 7."),
    ("The answer is 42.", "The answer is not 42."),
    ("42 is not correct", "42"),
    ("The drug is safe for children over 12.", "The drug isn't safe for children over 12."),
    ("I looked. The tests pass.", "I looked. The tests do not pass."),
    ("It is.", "It is not."),
    ("The answer is A.", "The answer is B."),
    ("The capital of Australia is Sydney.", "The capital of Australia is Canberra."),
    ("The price on Monday is 5.", "The price on Friday is 5."),
    ('{"a": 1, "b": 2}', '{"a": 3, "b": 2}'),
    ('{"a": 1}', '{"a": true}'),
    ("[1, 2]", "[2, 1]"),
    ("", "42"),
]
PARTLY = [
    ("We have 3 options. Pick red.", "We have 3 options. Pick blue.", 5 / 9),
    ("b, c", "b, d", 1 / 5),
    ("Refund approved for order 123", "Refund denied for order 123", 6 / 12),
    ("cats chase dogs", "dogs chase cats", 3 / 7),
    ("x > 5", "x < 5", 2 / 8),
    ("more than 5", "5", 1 / 5),
]


@pytest.mark.parametrize(
    ("first", "second", "score"), [*((*pair, 1) for pair in SAME), *((*pair, 0) for pair in DIFFERENT), *PARTLY]
)
def test_agreement(first, second, score):
    assert agreement(first, second) == agreement(second, first) == score


PIECES = [*'019-.,/:e \n{}[]"', "not ", "answer is ", " million", "yes", "Rome", "\\boxed{", "9" * 5000, "\u0663", "²"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(TEXTS, TEXTS)
def test_any_two_texts_have_one_score(first, second):
    assert 0 <= agreement(first, second) == agreement(second, first) <= agreement(first, first) == 1
