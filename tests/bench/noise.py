"""How often `suite compare --alpha 0.05` blocks an unchanged flaky agent, and one that lost 20 points. Seeded."""

import random

from tracecheck.suites.significance import significant_drops

ALPHA, ITEMS, SAMPLES, COMPARISONS, DROP = 0.05, 50, 4, 10_000, 0.2
# Each item's true pass rate.
AGENTS = {
    "every item at 50%": [0.5] * ITEMS,
    "every item at 90%": [0.9] * ITEMS,
    "items spread from 20% to 100%": [0.2 + 0.8 * item / (ITEMS - 1) for item in range(ITEMS)],
}


def share_blocked(rates, drop):
    draw = random.Random(0).random

    def passed(rate):
        return sum(draw() < rate for _ in range(SAMPLES))

    blocked = 0
    for _ in range(COMPARISONS):
        pairs = {str(item): (passed(rate), SAMPLES, passed(rate - drop), SAMPLES) for item, rate in enumerate(rates)}
        found = significant_drops(pairs, ALPHA)
        blocked += found.suite_significant or bool(found.significant_items)
    return blocked / COMPARISONS


if __name__ == "__main__":
    print(f"alpha {ALPHA}, {ITEMS} items, {SAMPLES} samples, {COMPARISONS:,} comparisons a figure\n")
    print("| Agent | Unchanged: blocked | 20 points worse: caught |\n|---|---|---|")
    for name, rates in AGENTS.items():
        print(f"| {name} | {share_blocked(rates, 0):.1%} | {share_blocked(rates, DROP):.1%} |", flush=True)
