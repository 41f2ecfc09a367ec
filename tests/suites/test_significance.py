import itertools
import math
import random

import pytest

from tracecheck.suites.significance import Significance, significant_drops

STEADY = (4, 4, 4, 4)


def drops(*pairs, alpha=0.05):
    return significant_drops({str(index): pair for index, pair in enumerate(pairs)}, alpha)


@pytest.mark.parametrize(("items", "significant"), [(1, False), (5, False), (6, True), (12, True)])
def test_small_drops_add_up_over_the_suite(items, significant):
    found = drops(*[(4, 4, 3, 4)] * items, *[STEADY] * 20)
    assert found.suite_p == pytest.approx(0.5**items)
    assert (found.suite_significant, found.significant_items) == (significant, frozenset())


def test_a_broken_item_is_found_though_gains_elsewhere_hide_it():
    found = drops((8, 8, 0, 8), *[(2, 4, 3, 4)] * 49)
    assert found.item_p["0"] == pytest.approx(50 / 12870)
    assert (found.suite_significant, found.significant_items, found.item_p["1"]) == (False, {"0"}, 1)


def test_items_are_corrected_for_their_number():
    assert drops((4, 4, 0, 4)).significant_items == {"0"}
    assert drops((4, 4, 0, 4), STEADY).significant_items == set()


def test_fishers_tea_tasting():
    found = drops((3, 4, 1, 4))
    assert [found.suite_p, found.item_p["0"]] == pytest.approx([17 / 70] * 2)


def test_just_half_of_alpha_is_significant():
    assert drops((39, 39, 0, 1)) == Significance(0.025, True, {"0": 0.025}, frozenset({"0"}))
    assert drops((4, 4, 0, 1), (7, 7, 0, 1)).suite_significant


@pytest.mark.parametrize("pairs", [[], [STEADY], [(0, 4, 0, 4)], [(0, 8, 8, 8)], [(4, 4, 0, 0)], [(0, 0, 0, 0)]])
def test_no_drop_is_no_evidence(pairs):
    found = drops(*pairs)
    assert (found.suite_p, found.suite_significant, found.significant_items) == (1, False, set())


def test_the_suite_test_agrees_with_trying_every_deal():
    pairs = [(3, 3, 1, 2), (1, 1, 2, 4), (1, 4, 1, 2), (2, 2, 0, 3)]
    deals = [
        [sum(hand) for hand in itertools.combinations([index < a + b for index in range(m + n)], n)]
        for a, m, b, n in pairs
    ]
    totals = [sum(deal) for deal in itertools.product(*deals)]
    assert drops(*pairs).suite_p == pytest.approx(sum(total <= 4 for total in totals) / len(totals))


def test_thousands_of_items_agree_with_the_binomial():
    found = drops(*[(1, 1, 0, 1)] * 1060, *[(0, 1, 1, 1)] * 940)
    assert found.suite_p == pytest.approx(sum(math.comb(2000, k) for k in range(941)) / 2**2000)


def test_overwhelming_evidence_either_way():
    assert drops(*[(900, 900, 0, 900)] * 2).suite_significant
    assert drops(*[(0, 900, 900, 900)] * 2).suite_p == 1


@pytest.mark.parametrize(("old", "new"), [(4, 4), (1, 8), (8, 1)])
def test_an_unchanged_flaky_agent_is_seldom_blocked(old, new):
    draw = random.Random(0).random
    rates = [0.5 + item / 100 for item in range(50)]

    def passed(rate, samples):
        return sum(draw() < rate for _ in range(samples))

    found = [drops(*[(passed(rate, old), old, passed(rate, new), new) for rate in rates]) for _ in range(300)]
    assert sum(one.suite_significant or bool(one.significant_items) for one in found) <= 0.05 * len(found)
