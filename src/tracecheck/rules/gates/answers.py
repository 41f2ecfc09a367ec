"""Whether two replies give the same final answer."""

import json
import re
from collections.abc import Set
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from tracecheck._util.values import canonical
from tracecheck.llm.replies import without_thinking
from tracecheck.rules.gates.clauses import Clause, Term, clauses_of

_CODE_BLOCK = re.compile(r"```(?:json)?[ \t]*\n(.*?)```", re.DOTALL | re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*+\})*+)\}")
_MARKED = re.compile(
    r"(?:\banswer(?: is\b:?| ?[:=])|^####(?= ?-?[\d,.]++$))\s*+(.+?)(?=[.!?]\s|[.!?]?$|,? (?:because|since|which)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_YES_OR_NO = re.compile(r"(yes|no|true|false)(?:[.,;:!\n\u2014]| -|$)", re.IGNORECASE)
_CHOICE = re.compile(r"(?i:option |choice )?\(?([A-J]|[a-j](?=[).]?$))(?:[):]|\.(?!\S)|,? because\b|$)")
_RESPELLINGS = (
    (re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}"), r"\1/\2"),
    (re.compile(r"\*\*(?!(?<=[\d)]\*\*)[\d(])|`|\\text\b|\\?\$"), ""),
    (re.compile(r"\{,\}"), ","),
    (re.compile("\u2212"), "-"),
    (re.compile("\u2019"), "'"),
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COPULAS = _words("is are was were be it's that's equals = :")
_BEFORE_A_RESULT = _COPULAS | _words("get gets gives has have makes costs takes needs leaves totals")
_COURTESIES = _words("hope let feel anything questions")
_BOUNDS = _words("< > ! - / ^ more less fewer least most over under above below minus negative sqrt")
_FILLER = _COPULAS | _words(
    "a an the of in it its this that there and i we do does did has have will per each every "
    "answer final total altogether exactly therefore thus so"
)


class _Quantity(NamedTuple):
    values: list[Fraction]
    unit: set[Term]
    names: set[str]
    remarks: set[Term]


def agreement(first: str, second: str) -> float:
    """From 0 to 1. Answers that can be picked out score 1 if they are equal, and otherwise 0.

    Those are JSON; an opening yes or no; a lettered choice; and a number given as the result, compared by value and
    unit. Where a reply marks its answer, as in "the answer is" or \\boxed{}, only the last such part counts.

    Free prose has no answer to pick out. It scores 0 if one text denies what the other says, or if each has a number
    or a name that the other lacks. Otherwise it scores the share of words and word pairs in common. That measures
    wording, not meaning: a paraphrase scores low, and long texts that differ in one vital word score high. The words
    for negation and results are English.
    """
    first, second = without_thinking(first), without_thinking(second)
    documents = _json_in(first), _json_in(second)
    if any(documents):
        return float(documents[0] == documents[1])
    first, second = _final_part(first), _final_part(second)
    if first == second:
        return 1.0
    labels = _label(first), _label(second)
    if all(labels):
        return float(labels[0] == labels[1])
    ours, theirs = clauses_of(first), clauses_of(second)
    if (one := _quantity(ours)) and (other := _quantity(theirs)) and not _clash(one.remarks, other.remarks):
        return float(one.values == other.values and not _clash(one.unit, other.unit) | _clash(one.names, other.names))
    if _contradict(ours, theirs):
        return 0.0
    if _concludes_with(ours, theirs) or _concludes_with(theirs, ours):
        return 1.0
    wording = _wording(ours), _wording(theirs)
    return len(wording[0] & wording[1]) / (len(wording[0] | wording[1]) or 1)


def _json_in(text: str) -> str | None:
    """The object or array that is the whole text, or its last code block."""
    for source in (text, *_CODE_BLOCK.findall(text)[-1:]):
        if source.lstrip().startswith(("{", "[")):
            try:
                return canonical(json.loads(source))
            except (ValueError, RecursionError):
                continue
    return None


def _final_part(text: str) -> str:
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    marked: list[str] = _BOXED.findall(text) or _MARKED.findall(text)
    return (marked[-1] if marked else text).strip(" \t\r\n\"'")


def _label(text: str) -> str | None:
    found = _YES_OR_NO.match(text) or _CHOICE.match(text)
    label = found[1].casefold() if found else ""
    return {"true": "yes", "false": "no"}.get(label, label) or None


def _quantity(clauses: list[Clause]) -> _Quantity | None:
    """The last number, or list of numbers, that is stated as a result. A closing remark or two may follow."""
    values: list[Fraction] = []
    unit: set[Term] = set()
    remarks: set[Term] = set()
    for clause in reversed(clauses):
        if "not" in clause.terms:
            if values:
                return None
            continue
        if clause.sentence < clauses[-1].sentence - 2:
            return None
        terms = list(clause.terms)
        if not values:
            if not any(isinstance(term, Fraction) for term in terms):
                if _COURTESIES.isdisjoint(terms):
                    remarks.update(_content([clause]))
                continue
            while not isinstance(terms[-1], Fraction):
                unit.add(terms.pop())
        while terms and (isinstance(terms[-1], Fraction) or terms[-1] == "and"):
            if isinstance(term := terms.pop(), Fraction):
                values.append(term)
        if terms or clause is clauses[0]:
            is_result = not terms or terms[-1] in _BEFORE_A_RESULT
            return _Quantity(values, unit - _FILLER, clause.names, remarks) if is_result else None
    return None


def _contradict(ours: list[Clause], theirs: list[Clause]) -> bool:
    (we_say, we_deny), (they_say, they_deny) = _stance(ours), _stance(theirs)
    if we_deny & they_say - they_deny or they_deny & we_say - we_deny:
        return True
    if len(ours) == len(theirs) == 1 and ("not" in ours[0].terms) != ("not" in theirs[0].terms):
        return True
    names = [{name for clause in clauses for name in clause.names} for clauses in (ours, theirs)]
    return _clash(*map(_figures, (we_say | we_deny, they_say | they_deny))) or _clash(*names)


def _stance(clauses: list[Clause]) -> tuple[set[Term], set[Term]]:
    """The terms that are stated, and those that are denied."""
    said: set[Term] = set()
    denied: set[Term] = set()
    for clause in clauses:
        terms = _content([clause])
        if "not" in terms:
            denied.update(terms[terms.index("not") + 1 :] or terms)
        else:
            said.update(terms)
    return said, denied


def _concludes_with(full: list[Clause], short: list[Clause]) -> bool:
    """Whether a bare answer, such as "Paris" or "18", is what a fuller reply ends on."""
    answer = _content(short)
    if not answer or not full or "not" in (last := full[-1].terms):
        return False
    if len(answer) == 1 and isinstance(answer[0], Fraction):
        return [term for term in last if isinstance(term, Fraction)] == answer and not _BOUNDS.intersection(last)
    copulas = [index for index, term in enumerate(last) if term in _COPULAS]
    return bool(copulas) and [term for term in last[copulas[-1] :] if term not in _FILLER] == answer


def _content(clauses: list[Clause]) -> list[Term]:
    return [term for clause in clauses for term in clause.terms if term not in _FILLER]


def _wording(clauses: list[Clause]) -> set[Term | tuple[Term, Term]]:
    terms = _content(clauses) or [term for clause in clauses for term in clause.terms]
    return {*terms, *pairwise(terms)}


def _figures(terms: set[Term]) -> set[Term]:
    return {term for term in terms if isinstance(term, Fraction) or any(map(str.isdigit, term))}


def _clash(ours: Set[Term], theirs: Set[Term]) -> bool:
    """One side may say more than the other, but not something else."""
    return not (ours <= theirs or theirs <= ours)
