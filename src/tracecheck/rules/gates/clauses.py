"""English text as clauses of words and exact numbers."""

import re
from fractions import Fraction
from typing import NamedTuple

Term = str | Fraction

_TOKEN = re.compile(
    r"""(?P<code>\d++(?:(?:[-:]\d++)++|(?:[./]\d++){2,}+))  # a date, a time, a range or a version
    | (?P<number>(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,300}+(?!\d)|(?<![\w.])(?=\.\d))
        (?:\.\d{1,300}+)?(?:[eE][-+]?\d{1,3}(?!\d))?(?:/[1-9]\d{0,30}+)?)
    | (?P<stop>(?<![.!?])[.!?]++(?!\S)|\n)
    | (?P<pause>[,;\u2014]|\b(?:but|because|since|which|so)\b)
    | (?P<word>\w++(?:'\w++)?|[^\s"'`.()\[\]{}\\?-]|(?<=[\w)]\s)-(?=\s)|(?<=[\w)])-(?=\d))""",
    re.VERBOSE,
)
_NEGATIONS = frozenset({"not", "no", "never", "none", "nothing", "neither", "nor", "cannot", "without"})
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELT = {word: Fraction(value) for value, word in enumerate(_SMALL_NUMBERS.split())}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}


class Clause(NamedTuple):
    """Every negation is the term "not". `names` are the capitalised words that do not open a sentence."""

    sentence: int
    terms: list[Term]
    names: set[str]


def clauses_of(text: str) -> list[Clause]:
    clauses = [Clause(0, [], set())]
    opens_sentence = True
    for token in _TOKEN.finditer(text):
        clause, kind, word = clauses[-1], token.lastgroup, token[0].casefold()
        terms = clause.terms
        if kind in ("stop", "pause"):
            if terms:
                clauses.append(Clause(clause.sentence + (kind == "stop"), [], set()))
        elif kind == "number":
            above, _, below = word.replace(",", "").partition("/")
            terms.append(Fraction(above) / int(below or 1))
        elif word in _SCALES and terms and isinstance(terms[-1], Fraction) and abs(terms[-1]) < 10**6:
            terms[-1] *= _SCALES[word]
        elif word in _NEGATIONS or word.endswith("n't"):
            terms.append("not")
        else:
            terms.append(_SPELT.get(word, "%" if word == "percent" else word))
            if token[0][0].isupper() and not opens_sentence and word.partition("'")[0] != "i":
                clause.names.add(word)
        opens_sentence = kind == "stop"
    return [clause for clause in clauses if clause.terms]
