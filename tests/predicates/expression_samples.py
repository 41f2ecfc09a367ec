"""Random well-typed expressions, on data whose shape they know."""

from hypothesis import strategies as st

# Halves and quarters, on which floats are exact too.
NUMBER = st.one_of(st.integers(-6, 6), st.integers(-12, 12).map(lambda n: n / 4))
WORD = st.sampled_from(["", "a", "ab", "A b", " b ", "a,b"])
ITEM = st.fixed_dictionaries({"n": NUMBER, "s": WORD, "on": st.booleans()})
DATA = st.fixed_dictionaries(
    {
        "x": NUMBER,
        "y": st.integers(-6, 6),
        "s": WORD,
        "on": st.booleans(),
        "ns": st.lists(NUMBER, max_size=4),
        "items": st.lists(ITEM, max_size=3),
    }
)
LEAVES = {
    "N": ["args.x", "args['y']", "0", "2", "-3", "0.5"],
    "S": ["args.s", "'a'", "'b'", "''"],
    "B": ["args.on", "True", "False"],
    "L": ["args.ns", "[1, 2.5]", "[]"],
}
# A capital between braces stands for an expression of that type: a number, a string, a boolean or a list of numbers.
FORMS = {
    "N": """{N} + {N} ¦ {N} - {N} ¦ {N} * {N} ¦ {N} / 4 ¦ {N} // {N} ¦ {N} % {N} ¦ -{N} ¦ abs({N}) ¦ round({N})
        int({N})
        len({L}) ¦ len({S}) ¦ sum({L}) ¦ min({N}, {N}) ¦ max({L}) ¦ min({L}, default={N}) ¦ {L}[0]
        {L}[-1] ¦ {N} or {N} ¦ len(set({L}))
        {N} if {B} else {N} ¦ sum(i.n * {N} for i in args.items if i.on) ¦ sum(i.on for i in args.items)
        {{i.s: i.n for i in args.items}}[{S}] ¦ {N} and {N} ¦ float({N}) ¦ len({S}.split())""",
    "S": """{S} + {S} ¦ {S}.lower() ¦ {S}.upper() ¦ {S}.strip() ¦ {S}[1:] ¦ {S}[::-1] ¦ {S} * 2 ¦ {S}.split(',')[0]
        {S} if {B} else {S} ¦ {S} or {S} ¦ str(args.y) ¦ max({S}, {S}) ¦ args.items[0].s""",
    "B": """{N} < {N} ¦ {N} <= {N} <= {N} ¦ {N} == {N} ¦ {N} != {N} ¦ {S} == {S} ¦ {S} > {S} ¦ {L} == {L} ¦ {L} < {L}
        {N} in {L} ¦ {S} not in {S} ¦ {B} and {B} ¦ {B} or {B} ¦ not {B} ¦ not {L} ¦ {B} == {B} ¦ {S}.startswith({S})
        any(n > {N} for n in {L}) ¦ all(i.n < {N} for i in args.items if i.on) ¦ all([{B}, {B}]) ¦ set({L}) <= set({L})
        {B} if {B} else {B} ¦ {S}.endswith(('a', {S})) ¦ {N} in {{n for n in {L}}} ¦ any({L}) ¦ set({L}) > set({L})
        any(a < b for a in {L} for b in {L} if {B}) ¦ {N} == None""",
    "L": """{L} + {L} ¦ [{N}, {N}] ¦ {L}[1:3] ¦ sorted({L}) ¦ sorted({L}, reverse={B}) ¦ [n * {N} for n in {L} if {B}]
        [i.n for i in args.items] ¦ sorted(set({L}) - set({L})) ¦ [a - b for a, b in [(n, 1) for n in {L}]]
        {L} or {L}""",
}


@st.composite
def expressions(draw, kind, depth=3):
    if depth == 0 or draw(st.integers(0, 5)) == 5:
        return f"({draw(st.sampled_from(LEAVES[kind]))})"
    text = draw(st.sampled_from([form.strip() for line in FORMS[kind].splitlines() for form in line.split(" ¦ ")]))
    for inner in "NSBL":
        while (hole := f"{{{inner}}}") in text:
            text = text.replace(hole, draw(expressions(inner, depth - 1)), 1)
    return f"({text})".replace("{{", "{").replace("}}", "}")
