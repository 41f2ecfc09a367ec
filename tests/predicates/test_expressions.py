"""The language of expressions, by itself."""

import ast
from collections import Counter
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import rule, slots
from predicates.expression_samples import DATA, expressions
from tracecheck.predicates.expressions.compiler import BUILT_IN_FUNCTIONS
from tracecheck.predicates.expressions.expression import RUN_NAMES, Expression, ExpressionNames
from tracecheck.predicates.expressions.frame import Frame
from tracecheck.predicates.expressions.functions import METHODS
from tracecheck.predicates.expressions.values import OverBudgetError, UndecidedError
from tracecheck.reference.language import WORDS

UNKNOWN = "unknown"


def evaluated(text, args, mode="test", lets=None):
    try:
        return getattr(Expression(text, ExpressionNames(lets)), mode)(Frame(lambda name, frame: args))
    except (UndecidedError, OverBudgetError):
        return UNKNOWN


class DotsAsKeys(ast.NodeTransformer):
    def visit_Attribute(self, node):
        self.generic_visit(node)
        return node if node.attr in METHODS else ast.Subscript(node.value, ast.Constant(node.attr), ast.Load())


def by_python(text, args):
    tree = ast.fix_missing_locations(DotsAsKeys().visit(ast.parse(text, mode="eval")))
    try:
        return eval(compile(tree, "<sample>", "eval"), {"args": args})
    except (LookupError, ValueError, ZeroDivisionError):
        return UNKNOWN


def test_it_agrees_with_python_on_well_typed_data():
    reached = Counter()

    @settings(max_examples=1500)
    @given(st.sampled_from("NSBL").flatmap(expressions), DATA)
    def compare(text, args):
        expected, found = by_python(text, args), evaluated(text, args, "value")
        reached[type(expected) if expected != UNKNOWN else UNKNOWN] += 1
        if expected != UNKNOWN:
            assert (found, isinstance(found, bool)) == (expected, isinstance(expected, bool))
            assert evaluated(text, args) is bool(expected)
        elif not any(word in text for word in (" and ", " or ", "any(", "all(", " <= ")):
            assert found == UNKNOWN

    compare()
    assert min(reached[kind] for kind in (int, float, str, bool, list, UNKNOWN)) > 10


def test_a_missing_key_never_turns_a_verdict_round():
    reached = Counter()

    @settings(max_examples=700)
    @given(expressions("B"), DATA)
    def compare(text, args):
        whole = evaluated(text, args)
        for position in range(sum(1 for _ in slots(args))):
            damaged = deepcopy(args)
            holder, key, _ = list(slots(damaged))[position]
            if isinstance(holder, dict):
                del holder[key]
                found = evaluated(text, damaged)
                reached[whole, found] += 1
                assert found in (whole, UNKNOWN)

    compare()
    assert min(reached[False, UNKNOWN], reached[True, UNKNOWN], reached[False, False]) > 10


ARGS = {"n": 5, "s": "5", "on": True, "no": None, "from": "x", "xs": [{"n": 1}, {}], "big": 1e30, "keys": 1}


@pytest.mark.parametrize(
    ("expected", "text"),
    [
        *(
            (True, text)
            for text in """0.1 + 0.2 == 0.3 ¦ 1 / 3 * 3 == 1 ¦ 1.1 * 3 == 3.3 ¦ round(2.675, 2) == 2.68 ¦ args.n == 5.0
            args.on != 1 ¦ args.no == null ¦ args.s != null ¦ args.no is None ¦ args.on == true ¦ args.from == 'x'
            args.keys == 1 ¦ args.zz or true ¦ any(x.n == 1 for x in args.xs) ¦ float('0.10') == 0.1
            not args.get('zz')
            {1.0: 'a'}[1] == 'a' ¦ len({true, 1}) == 2 ¦ {(1, 'a'): 2}[[1, 'a']] == 2 ¦ (1, 2) == [1, 2] ¦ 'n' in args
            matches('an ill wind', r'\\bill\\b') ¦ time('2024-05-15') + hours(36) == time('2024-05-16T14:00+02:00')
            days(1) / hours(1) == 24 ¦ abs(minutes(-5)) < hours(0.1) ¦ sum([hours(1), minutes(30)]) == hours(1.5)
            all(x.n > 0 for x in args.xs if 'n' in x) ¦ all(true for x in args.xs if x.n)
            {'n'} <= args.keys() ¦ not (args.zz and false)""".replace("\n", " ¦ ").split(" ¦ ")
        ),
        *(
            (False, text)
            for text in """args.zz and false ¦ all(x.n > 1 for x in args.xs) ¦ args.on == 1 ¦ 9 < args.n < args.zz
            [args.s, 1] == [5, 2] ¦ args.zz == 1 and args.n == 1 ¦ hours(0) ¦ args.no in {1}""".replace(
                "\n", " ¦ "
            ).split(" ¦ ")
        ),
        *(
            (UNKNOWN, text)
            for text in """args.s == 5 ¦ args.s != 5 ¦ args.s in [5] ¦ args.s not in {5} ¦ 5 in args ¦ args.get(5) == 1
            not args.zz ¦ args.no < 1 ¦ args.on + 1 ¦ (args.zz or 5) == 5 ¦ all(x.n > 0 for x in args.xs) ¦ 1 / 0
            args.xs[2] ¦ args.s.n ¦ args.__class__ ¦ [c for c in args.s] ¦ '%s' % 1 ¦ str(args.on) ¦ int(args.from)
            time(args.s) ¦ max([]) ¦ args.big == 1 ¦ 'a' * 1000000000000 ¦ [0] * 1000000000000 ¦ [args.zz, 1] ¦ {args}
            any(false for a in [0] * 2000 for b in [0] * 2000) or true ¦ 1 if args.zz else 1
            ('a', args.s) not in {('a', 5)}""".replace("\n", " ¦ ").split(" ¦ ")
        ),
    ],
)
def test_verdicts(expected, text):
    assert evaluated(text, ARGS) == expected


def test_a_line_break_or_a_comment_may_stand_anywhere():
    assert evaluated("args.n\n  > 1  # why\n  and args. # key\n s == '5'", ARGS) is True


def test_a_name_keeps_its_meaning_inside_a_loop_and_in_a_test():
    lets = {"n": "args.n", "either": "args.zz or true", "limits": {"a": "args.n"}}
    assert evaluated("all(n == 5 for args in [1]) and either and limits.a == 'args.n'", ARGS, lets=lets) is True


def test_names_that_double_each_other_stay_within_the_budget():
    lets = {"a0": "'x' * 1000", **{f"a{n}": " + ".join([f"a{n - 1}"] * 30) for n in range(1, 9)}}
    assert evaluated("len(a8) > 0", ARGS, lets=lets) == UNKNOWN


@pytest.mark.parametrize(
    ("text", "cause", "caret_at"),
    [
        ("args.n < amount", 'unknown name "amount"', "amount"),
        ("args.n < 1 && args.s", "write and for &&", "&&"),
        ("args.n = 1", "write == for =", "="),
        ("1 + lenn(args)", 'did you mean "len"', "lenn"),
        ("1 + args.s.title()", 'unknown method "title"', "args"),
        ("1 + len(1, 2)", "len takes 1 argument", "len"),
        ("matches(args.s, args.p)", "must be written out", "args.p"),
        (r"matches(args.s, '\bx')", "backspace", "'"),
        ("1 + 2 ** 3", "the operators are", "2"),
        ("args.n is 5", "write == or !=", "5"),
        ("1 + turn.txt", "turn has only", "turn"),
        ("1 < time('May')", "no ISO time", "time"),
        ("'é' + f'{args}'", "no f-strings", "f"),
        ("1) + (2", "closes none", ")"),
    ],
)
def test_a_mistake_has_a_caret(text, cause, caret_at):
    with pytest.raises(ValueError, match=r"\^$") as raised:
        Expression(text, ExpressionNames())
    message, line, caret = str(raised.value).split("\n")
    assert cause in message
    assert line[len(caret) - 1 :].startswith(caret_at)


@pytest.mark.parametrize(
    "text", ["", "-" * 5000 + "1", "(" * 5000, "1+" * 5000 + "1", "b'a'", "1j", "1e999", "'\\ud800'"]
)
def test_odd_text_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        Expression(text, ExpressionNames())


def test_a_mistake_names_its_line_and_the_table_keeps_its_caret(project):
    rules = rule("check", 'that = """\nargs.n > 1\n  and amount > 1"""')
    assert project.mistakes(rules)[0].startswith("5: rule 1 (check): that: unknown name")
    assert "\n    and amount > 1\n        ^\n" in project.table(rules, [])


@pytest.mark.parametrize(
    ("tables", "mistakes"),
    [
        ("[let]\na = 'b'\nb = 'a + 1'", ["leads back to itself"] * 2),
        ("[let]\na = 'b'\nb = 'zz'", ['3: [let]: b: unknown name "zz"']),
        ("[let]\na = 1\nargs = 2", ["a name of the language itself"]),
        ("[let]\na = 1\nmy-limit = 2", ["cannot stand in an expression"]),
        ("[let]\na = 1\n[remember.a]\nkey = '1'", ["is already defined at rules.toml:2"]),
        ("[let]\na = 'item.n'", ["item is known only in"]),
        ("[remember.a]\nkey = 'item.n'", ["item needs each"]),
        ("[remember.a]\ntool = 't'", ['the key "key" is missing']),
    ],
)
def test_mistakes_in_names(project, tables, mistakes):
    found = project.mistakes(f"{tables}\n" + rule("check", "that = 'a'"))
    assert len(found) == len(mistakes)
    assert all(wanted in one for wanted, one in zip(mistakes, found, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "args.n < 1,",
        "args.n < 1, args.m < 1",
        "x < 1 for x in args.xs",
        "[x < 1 for x in args.xs]",
        "args.s == 'a' or 'b'",
        "both",
    ],
)
def test_a_test_that_is_always_true_is_refused(project, text):
    assert "no test" in project.mistakes("let.both = '[args.a, args.b]'\n" + rule("check", f'that = "{text}"'))[0]


def test_the_reference_has_every_word():
    words = {word.partition("(")[0].removeprefix("x.").removeprefix("s.") for word in WORDS}
    assert words == {*RUN_NAMES, *BUILT_IN_FUNCTIONS, *METHODS}
