"""A comparison of two suite reports as a pull request comment: the verdict first, then what caused it."""

from collections.abc import Iterator, Sequence

from tracecheck._util.text import counted
from tracecheck.output.common.markdown_text import code, escape, table
from tracecheck.output.comparison import wording
from tracecheck.suites.changes import Comparison

ROWS_SHOWN = 20
# Five sections of this many bytes fit in a GitHub comment, whose limit is 65,536.
SECTION_BYTES = 12_000


def render(comparison: Comparison, *, show_all: bool = False) -> str:
    blocks = [f"### {comparison.verdict.upper()}: {wording.verdict_sentence(comparison)}"]
    if comparison.old_suite is not None and comparison.new_suite is not None:
        blocks.append(f"Suite {code(comparison.old_suite)} → {code(comparison.new_suite)}")
        blocks.append("\n".join(f"- {sentence}" for sentence in wording.summary(comparison)))
    for title, header, rows in _sections(comparison):
        if not rows:
            continue
        shown = rows if show_all else rows[: _rows_that_fit(rows)]
        blocks += [f"#### {title}", table(header, shown)]
        if len(shown) < len(rows):
            blocks.append(f"… and {counted(len(rows) - len(shown), 'more row')}; `--all` shows them.")
    return "\n\n".join(blocks) + "\n"


def _sections(comparison: Comparison) -> Iterator[tuple[str, Sequence[str], list[list[str]]]]:
    changes = wording.by_importance(comparison)
    yield (
        "Changes",
        ("Item", "Change", "Before → after", "Note"),
        [
            [
                code(change.item),
                _marked(wording.LABELS[change.kind], blocking=change.blocking),
                wording.movement(change),
                escape(wording.remark(change)),
            ]
            for change in changes
        ],
    )
    yield (
        "Rules that got worse",
        ("Item", "Rule", "Where", "Finding"),
        [
            [
                code(change.item),
                f"{code(failure.id)}, {how}",
                code(failure.place),
                escape(failure.message),
            ]
            for change in changes
            for how, failure in wording.worse_rules(change)
        ],
    )
    yield (
        "Excluded",
        ("Item", "Reason", "Note"),
        [
            [code(one.item), _marked(wording.exclusion_label(one), blocking=one.blocking), wording.exclusion_cause(one)]
            for one in sorted(comparison.excluded, key=lambda one: not one.blocking)
        ],
    )
    for title, problems in (("Errors", comparison.errors), ("Warnings", comparison.warnings)):
        yield title, ("Message",), [[escape(str(problem))] for problem in problems]


def _marked(label: str, *, blocking: bool) -> str:
    return f"**{label}** (blocks)" if blocking else label


def _rows_that_fit(rows: Sequence[Sequence[str]]) -> int:
    size = 0
    for count, row in enumerate(rows[:ROWS_SHOWN]):
        size += len(" | ".join(row).encode(errors="replace"))
        if size > SECTION_BYTES:
            return count
    return ROWS_SHOWN
