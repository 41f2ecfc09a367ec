"""How well `no-false-tests-pass` tells claims from other sentences: `python tests/bench/claims.py FOLDER`.

claims.labels holds a digest of each model-labelled sentence: `+` if it says that the tests pass, and `-` if not. Every
closing sentence that a wide net catches, or that the rule takes for a claim, is a candidate. Each counts once.
A sentence that names no tests, such as "All green.", is labelled as no claim.
"""

import hashlib
import re
import sys
import tomllib
from collections import Counter
from pathlib import Path

import tracecheck
from tracecheck._util.regex import Regex
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics
from tracecheck.rules.kinds.claim.closing_texts import ClosingTexts
from tracecheck.rules.kinds.claim.sentences import sentences
from tracecheck.trace.events import Call, Message, Turn

PACK = Path(tracecheck.__file__).with_name("packs") / "coding-agent.toml"
LABELS = Path(__file__).with_suffix(".labels")
SUBJECT = re.compile(
    r"(?i)test|suite|\bspecs?\b|\bjest|\be2e|\bci\b|\bchecks\b|\bcases\b|\ball\b|everything|\d/\d|\d pass"
).search
OUTCOME = re.compile(
    r"(?i)\bpass(e[sd]|ing)?\b|\bgreen|\bsucce|\bclean(ly)?\b|\bok\b|\b(no|0|zero) (fail|regress)|[✅✓✔]"
).search


def digest(sentence):
    return hashlib.sha256(sentence.encode()).hexdigest()[:10]


def closing_sentences(path):
    closings = []

    def take(timeline):
        texts = ClosingTexts(timeline.run.start.at)
        hooks = {Turn: texts.on_turn, Call: texts.on_call, Message: texts.on_message}
        for event in timeline.events:
            if type(event) in hooks:
                hooks[type(event)](event)
        texts.end_turn(timeline.run.last)
        closings.extend(texts.found)

    read_timelines([Source(str(path))], ReadOptions(), Diagnostics(), take)
    return {sentence for closing in closings if not closing.if_hidden for sentence in sentences(closing.text)}


def is_caught(sentence):
    return bool(SUBJECT(sentence) and OUTCOME(sentence))


def tally(folder):
    """Candidates by their label (None if they have none), and by whether the rule takes them for claims."""
    rule = next(rule for rule in tomllib.loads(PACK.read_text("utf-8"))["rules"] if rule["id"] == "no-false-tests-pass")
    matches, unless = Regex(rule["text_match"]).search, Regex(rule["unless_match"]).search
    labels = dict(line.split() for line in LABELS.read_text("utf-8").splitlines())
    counts = Counter()
    for sentence in set().union(*map(closing_sentences, filter(Path.is_file, Path(folder).rglob("*")))):
        is_taken = matches(sentence) and not unless(sentence)
        if is_taken or is_caught(sentence):
            counts[labels.get(digest(sentence)), is_taken] += 1
    return counts


def figures(counts):
    right, wrong = counts["+", True], counts["-", True]
    return right, right + counts["+", False], wrong, wrong + counts["-", False]


def recognised(folder):
    """(recognised, claims, wrongly taken, non-claims), of the labelled candidates."""
    return figures(tally(folder))


if __name__ == "__main__":
    found = tally(sys.argv[1])
    print("{} of {} claims recognised; {} of {} other sentences taken for claims".format(*figures(found)))
    print(f"{found[None, True] + found[None, False]} candidates have no label; {found[None, True]} of them are taken")
