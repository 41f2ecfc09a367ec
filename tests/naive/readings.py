"""What each kind of rule means, read plainly over a whole run. Each yields (verdict, line).

The docs leave two places open. A finding about a whole run stands at START or at the last line, as it does today.
Where one finding may concern any of several calls, its line is a tuple, and any of those lines will do.
"""

import ast
import itertools
import posixpath
import re

from naive.terms import before, tokens_are_partial
from naive.whole_run import NEVER, all_of, any_of, negated

START = 1


def unless(holds, line):
    """A failure if it is false, and an abstain if it is unknown."""
    return [] if holds else [("abstain" if holds is None else "fail", line)]


def hidden(run, *gaps):
    """Whether something is there unseen: unknown in a run with such a gap, and otherwise false."""
    return None if run.hides(*gaps) else False


def lines_of(calls):
    return tuple(call.line for call in calls)


def or_unseen(run, findings):
    """To find nothing is no pass, where the run does not show everything."""
    return list(findings) or unless(negated(hidden(run, "tool_calls")), START)


def each_call(run, selector, is_fine):
    verdicts = (unless(any_of([negated(selector.holds(run, call)), is_fine(call)]), call.line) for call in run.calls)
    return or_unseen(run, itertools.chain(*verdicts))


def succeeded(run, selector, call):
    return all_of([selector.holds(run, call), call.ok])


def took_effect(run, selector, call):
    return all_of([selector.holds(run, call), call.took_effect])


def strings_in(value):
    if isinstance(value, dict):
        return [text for key, item in value.items() for text in (key, *strings_in(item))]
    return [] if value is None or isinstance(value, bool) else [str(value)]


def requires(run, selector):
    found = any_of([*(succeeded(run, selector, call) for call in run.calls), hidden(run, "tool_calls")])
    return unless(found, (START, *lines_of(call for call in run.calls if selector.holds(run, call) is not False)))


def forbids(run, selector, ok=None):
    return each_call(run, selector, lambda call: ok is not None and (negated(call.took_effect) if ok else call.ok))


def allows(run, tools):
    return or_unseen(run, [("fail", call.line) for call in run.calls if call.tool not in tools])


def args(run, selector, field, pattern):
    def matches(call):
        if call.args is None:
            return None
        return isinstance(value := call.args.get(field), str) and bool(re.search(pattern, value))

    return each_call(run, selector, matches)


def check(run, selector, that):
    return each_call(run, selector, lambda call: that.holds(run, call))


def schema(run, selector, schema):
    return each_call(run, selector, lambda call: None if call.args is None else schema.holds(call.args))


def code(run, selector, field, no_loops):
    def passes(call):
        if call.args is None:
            return None
        try:
            tree = ast.parse(call.args[field])
        except (KeyError, SyntaxError):
            return False
        return not (no_loops and any(isinstance(node, ast.For | ast.While) for node in ast.walk(tree)))

    return each_call(run, selector, passes)


def order(run, **keys):
    if "since" in keys:
        return order_since(run, **keys)
    return order_once(run, **keys) if keys.keys() == {"before", "after"} else order_each(run, **keys)


def order_once(run, before, after):
    def breaks(call):
        earlier = [succeeded(run, before, other) for other in run.calls if other.line < call.line]
        return all_of([after.holds(run, call), negated(any_of([*earlier, hidden(run, "tool_calls")]))])

    failures = [("fail", call.line) for call in run.calls if breaks(call)]
    in_doubt = [call for call in run.calls if breaks(call) is None]
    in_doubt += [call for call in run.calls if in_doubt and succeeded(run, before, call) is None]
    return or_unseen(run, failures[:1] or [("abstain", lines_of(in_doubt))] * bool(in_doubt))


def order_since(run, before, after, since):
    def is_prepared(call):
        is_due = False
        for earlier in run.calls[: run.calls.index(call)]:
            is_due = all_of([is_due, negated(succeeded(run, before, earlier))])
            is_due = any_of([is_due, took_effect(run, since, earlier)])
        return any_of([negated(is_due), hidden(run, "tool_calls")])

    return each_call(run, after, is_prepared)


def same_file(run, one, other):
    one, other = (posixpath.normpath(posixpath.join(run.meta.get("cwd", ""), path)) for path in (one, other))
    return one == other if posixpath.isabs(one) == posixpath.isabs(other) else None


def order_each(run, before, after, same=None, same_path=None, result=None, separate_turns=False):
    def agree(field, equal, one, other):
        if field is None:
            return True
        may_have_returned = field == same and one.output is None and run.hides("tool_outputs")
        if (
            may_have_returned
            and one.args is not None
            and field not in one.args
            and (other.args is None or field in other.args)
        ):
            return None
        if any(call.args is not None and field not in call.args for call in (one, other)):
            return False
        return None if None in (one.args, other.args) else equal(one.args[field], other.args[field])

    def is_candidate(earlier, call):
        same_value = agree(same, lambda a, b: a == b, earlier, call)
        return all_of([succeeded(run, before, earlier), same_value, agree(same_path, files, earlier, call)])

    def files(one, other):
        return same_file(run, one, other)

    def serves(earlier, call):
        is_json = isinstance(earlier.output, dict)
        satisfies = result is None or (result.items() <= earlier.output.items() if is_json else None)
        turn_between = any(earlier.result_line < turn.line < call.line for turn in run.turns)
        turns_unknown = run.hides("model_calls") or not run.turns
        return all_of([satisfies, not separate_turns or turn_between or (None if turns_unknown else False)])

    def is_prepared(call):
        """The answers for each call that may be the latest candidate. Unknown unless they agree."""
        if call.args is None and (same or same_path):
            return None
        answers = set()
        for earlier in run.calls[: run.calls.index(call)][::-1]:
            if (candidate := is_candidate(earlier, call)) is not False:
                answers.add(serves(earlier, call) if candidate or not result else None)
            if candidate:
                break
        else:
            answers.add(False)
        answer = answers.pop() if len(answers) == 1 else None
        return any_of([answer, hidden(run, "tool_calls")])

    return each_call(run, after, is_prepared)


def max_steps(run, model_calls=None, tool_calls=None, tokens=None):
    def within(limit, steps, amounts, is_partial):
        over = [step for step, total in zip(steps, itertools.accumulate(amounts), strict=True) if total > limit]
        return [("fail", over[0].line)] if over else [("abstain", START)] * is_partial

    if model_calls:
        yield from within(model_calls, run.turns, [1] * len(run.turns), run.hides("model_calls") or not run.turns)
    if tool_calls:
        yield from within(tool_calls, run.calls, [1] * len(run.calls), run.hides("tool_calls"))
    if tokens:
        yield from within(tokens, run.turns, [turn.tokens or 0 for turn in run.turns], tokens_are_partial(run))


def same_call(one, other):
    return one.tool == other.tool and (None if None in (one.args, other.args) else one.args == other.args)


def no_repeated_failure(run, times):
    findings = []
    for tool in {call.tool for call in run.calls}:
        failed = [call for call in run.calls if call.tool == tool and not call.ok]
        unrecorded = [call for call in failed if call.args is None]
        alike = {lines_of(other for other in failed if same_call(call, other)) for call in failed}
        findings += [("fail", lines[times - 1]) for lines in alike if len(lines) >= times]
        if any(len(lines) < times <= len(lines) + len(unrecorded) for lines in alike):
            findings.append(("abstain", lines_of(unrecorded)))
    return or_unseen(run, findings)


def no_repeated_call(run, times, cycle=1):
    def repeats(earlier, call):
        same_output = None if None in (earlier.output, call.output) else earlier.output == call.output
        return all_of([same_call(earlier, call), earlier.ok == call.ok, same_output])

    def streak(end, period, length):
        """Whether the calls up to this one, so many of them, come round with this period."""
        calls = run.calls[max(end + 1 - length, 0) : end + 1]
        pairs = (pair for start in range(period) for pair in itertools.combinations(calls[start::period], 2))
        is_whole = all(call.args is not None and call.output is not None for call in calls) or None
        return len(calls) == length and all_of([*itertools.starmap(repeats, pairs), is_whole])

    def verdict(end, period):
        before, now = (streak(index, period, period * times) for index in (end - 1, end))
        return now if before is False or (now and not before) else False

    findings = []
    for index, call in enumerate(run.calls):
        for period in range(1, cycle + 1):
            if (found := verdict(index, period)) is not False:
                shorter = [streak(index, other, period * times) for other in range(1, period)]
                if found not in shorter:
                    findings += unless(negated(found), call.line)
                break
    return or_unseen(run, findings)


def ends(run, or_tool=None):
    closed = bool(or_tool and run.calls) and succeeded(run, or_tool, run.calls[-1])
    if or_tool and run.hides("tool_calls"):
        closed = None
    shows_text = bool(run.turns and run.turns[-1].text.strip()) and bool(run.final_turn or not run.hides("model_calls"))
    has_text = any_of([shows_text, hidden(run, "model_text", "model_calls")])
    yield from unless(run.ended, run.last_line)
    yield from unless(
        any_of([has_text, closed]), run.turns[-1].line if run.turns and has_text is False else run.last_line
    )


def streak(run, counted, least, most):
    def lengths(counts):
        return list(itertools.accumulate(map(counts, run.calls), lambda so_far, one: (so_far + 1) * one, initial=0))

    certain, possible = lengths(lambda call: counted(call) is True), lengths(lambda call: counted(call) is not False)
    if max(certain) > most:
        return [("fail", run.calls[certain.index(most + 1) - 1].line)]
    if max(certain) < least and run.hides("tool_calls"):
        return [("abstain", START)]
    if max(possible) < least:
        return [("fail", START)]
    if max(certain) < least or max(possible) > most:
        return [("abstain", lines_of(call for call in run.calls if counted(call) is None))]
    return or_unseen(run, [])


def count_each(run, selector, field, most):
    calls = [call for call in run.calls if selector.holds(run, call)]
    unplaced = [call for call in calls if not same_value(field, call, call)]
    groups = {lines_of(other for other in calls if same_value(field, call, other)) for call in calls}
    findings = [("fail", lines[most]) for lines in groups if len(lines) > most]
    if any(len(lines) <= most < len(lines) + len(unplaced) for lines in groups):
        findings.append(("abstain", lines_of(unplaced)))
    return or_unseen(run, findings)


def count(run, selector, min=0, max=NEVER, ok=None, in_a_row=False, same=None):
    if same:
        return count_each(run, selector, same, max)

    def counted(call):
        return all_of([selector.holds(run, call), ok in (None, call.ok)])

    def counted_if_it_ran(call):
        return counted(call) if call.answered else all_of([selector.holds(run, call), ok is not False])

    def has_outcome(call):
        return ok is None or (call.ok == ok if call.answered else None)

    if in_a_row:
        return streak(run, lambda call: all_of([selector.holds(run, call), has_outcome(call)]), min, max)
    certain = [call for call in run.calls if counted(call)]
    in_doubt = [call for call in run.calls if counted(call) is None or counted(call) != counted_if_it_ran(call)]
    if len(certain) > max:
        in_order = certain if ok is None else sorted(certain, key=lambda call: call.result_line)
        return [("fail", in_order[max].line)]
    if len(certain) < min and run.hides("tool_calls"):
        return [("abstain", START)]
    if sum(counted(call) is not False for call in run.calls) < min:
        return [("fail", START)]
    fewest = sum(call not in in_doubt for call in certain)
    if fewest < min or fewest + len(in_doubt) > max:
        return [("abstain", lines_of(in_doubt))]
    return or_unseen(run, []) if max != NEVER else []


def followed_by(run, first, then):
    def breaks(call):
        since = call.result_line if call.answered else call.line
        later = [succeeded(run, then, other) for other in run.calls if other.line > since]
        return all_of([took_effect(run, first, call), negated(any_of([*later, hidden(run, "tool_calls")]))])

    failures = [("fail", call.line) for call in sorted(run.calls, key=lambda call: call.result_line) if breaks(call)]
    in_doubt = [call for call in run.calls if breaks(call) is None]
    in_doubt += [call for call in run.calls if in_doubt and succeeded(run, then, call) is None]
    return or_unseen(run, failures[-1:] or [("abstain", lines_of(in_doubt))] * bool(in_doubt))


def same_value(field, one, other):
    values = [(call.args or {}).get(field) for call in (one, other)]
    return field is None or (None if None in values else values[0] == values[1])


def never_after(run, first, then, same=None):
    def is_allowed(call):
        earlier = before(call.line, run.calls)
        return negated(any_of(all_of([took_effect(run, first, one), same_value(same, one, call)]) for one in earlier))

    return each_call(run, then, is_allowed)


def confirmed(run, selector, user_match):
    def is_confirmed(call):
        said = before(call.line, run.users)
        return any_of([bool(said and re.search(user_match, said[-1].text)), hidden(run, "user")])

    findings = each_call(run, selector, is_confirmed)
    selected = [call for call in run.calls if selector.holds(run, call) is not False]
    if run.hides("user") and selected and all(map(is_confirmed, selected)):
        return [("abstain", lines_of(selected))]
    return findings


def grounded(run, selector, field):
    def is_grounded(call):
        if call.args is None or field not in call.args:
            return None if call.args is None else False
        results = [other for other in run.calls if other.ok and other.result_line < call.line]
        texts = [message.text for message in before(call.line, run.system + run.users)]
        texts += [text for other in results for text in strings_in(other.output)]
        found = str(call.args[field]) in re.split("[ ,]", " ".join(texts))
        unrecorded = any(other.output is None for other in results)
        return any_of([found, None if unrecorded else False, hidden(run, "user", "tool_calls")])

    return each_call(run, selector, is_grounded)


def text(run, forbid=None, require=None, **keys):
    def matches(value):
        return None if value is None else any(re.search(forbid or require, text) for text in strings_in(value))

    def output_of(call):
        is_empty = call.output is None and call.answered and hidden(run, "tool_outputs") is False
        return "" if is_empty else call.output

    # With neither arguments nor an output, the recorder left the call's content out.
    outputs = ((output_of(call), call.line) for call in run.calls if output_of(call) is not None or call.args is None)
    places = {
        "system": ([], [(message.text, message.line) for message in run.system]),
        "user": (["user"], [(message.text, message.line) for message in run.users]),
        "model": (["model_text", "model_calls"], [(turn.text, turn.line) for turn in run.turns]),
        "final": ([], [(run.final_text, run.final_turn.line if run.final_text else run.last_line)]),
        "args": (["tool_calls"], [(call.args, call.line) for call in run.calls]),
        "output": (["tool_calls", "tool_outputs"], list(outputs)),
    }
    unseen = hidden(run, *(gap for place in keys["in"] for gap in places[place][0]))
    hits = [(matches(value), line) for place in keys["in"] for value, line in places[place][1]]
    if require:
        return unless(
            any_of([*(hit for hit, _ in hits), unseen]), (START, *(line for hit, line in hits if hit is None))
        )
    return [finding for hit, line in hits for finding in unless(negated(hit), line)] or unless(negated(unseen), START)


def is_backed(run, by, calls):
    outcomes = set()
    for call in reversed(calls):
        if (selected := by.holds(run, call)) is not False:
            outcomes.add(call.ok)
        if selected:
            break
    else:
        outcomes.add(False)
    return outcomes.pop() if len(outcomes) == 1 else None


def claim(run, text_match, by, unless_match=None, at="end"):
    def claims(text):
        if unless_match is None:
            return re.search(text_match, text)
        return any(re.search(text_match, part) and not re.search(unless_match, part) for part in text.split(". "))

    if at == "every_turn":
        return claim_at_every_turn(run, claims, by)
    backed = None if run.hides("tool_calls") else is_backed(run, by, run.calls)
    if run.final_text is None:
        return unless(backed or None, run.last_line)
    if not claims(run.final_text):
        return []
    in_doubt = [call for call in run.calls if backed is None and by.holds(run, call) is None]
    return unless(backed, (run.final_turn.line, *lines_of(in_doubt)))


def claim_at_every_turn(run, claims, by):
    def backed(line):
        return is_backed(run, by, before(line, run.calls))

    findings, closing, may_close = [], [], []
    for start, end in itertools.pairwise([0, *(message.line for message in run.users), NEVER]):
        turns, calls = ([step for step in steps if start < step.line < end] for steps in (run.turns, run.calls))
        texts = [turn for turn in turns if turn.text.strip()]
        last_step = max(lines_of(turns + calls), default=0)
        if run.hides("model_text", "model_calls") and (start or last_step) and last_step not in lines_of(texts):
            may_close.append(end)
        for text, following in itertools.pairwise(turns if run.hides("user") else ()):
            if claims(text.text) and before(text.line, calls) == before(following.line, calls):
                may_close.append(text.line)
        if texts and before(texts[-1].line, calls) == calls and claims(texts[-1].text):
            closing.append(line := texts[-1].line)
            in_doubt = [call for call in before(line, run.calls) if by.holds(run, call) is None]
            findings += unless(backed(line), lines_of(in_doubt) if backed(line) is None else line)
    if run.hides("tool_calls") and findings:
        return [("abstain", line) for _, line in findings]
    is_unsure = bool(closing + may_close) if run.hides("tool_calls") else not all(map(backed, may_close))
    return findings or [("abstain", tuple(range(START, run.last_line + 1)))] * is_unsure


def calls(run, calls, mode="any_order", no_other=()):
    def can_meet(entries, done):
        def works(chosen):
            met = all_of(entry.holds(run, call) for entry, call in zip(entries, chosen, strict=True))
            return all(call in chosen for call in done if call in bound) and met

        choices = itertools.permutations if mode == "any_order" else itertools.combinations
        return any_of(map(works, choices(done, len(entries))))

    bound = [call for call in run.calls if mode == "exact" or call.tool in no_other]
    successes = [call for call in run.calls if call.ok]
    holds = can_meet(calls, successes)
    if holds and not can_meet(calls, [call for call in run.calls if call.took_effect is not False]):
        holds = None
    if run.hides("tool_calls") and (not holds or mode == "exact" or no_other):
        parts = [part for size in range(len(calls) + 1) for part in itertools.combinations(calls, size)]
        holds = all_of([any_of(can_meet(part, successes) for part in parts), None])
    unreadable = [call for call in run.calls if holds is None and call.args is None]
    return unless(holds, (START, *lines_of(bound + unreadable)))


def meta(run, match):
    return unless(match.holds(run.meta), START)


def assert_(run, condition, at="end"):
    states = [(condition.holds(run, NEVER), run.last_line)]
    if at == "every_step":
        first_turn = run.turns[0].line if run.turns else NEVER
        steps = [(condition.holds(run, line + 1), line) for line in range(2, len(run.events) + 1 - run.ended)]
        states[:0] = [(holds, line) for holds, line in steps if holds is False or line >= first_turn]
    failures = [("fail", line) for holds, line in states if holds is False]
    return (failures or [("abstain", line) for holds, line in states if holds is None])[:1]


def gate(run, gate, selector=None, field=None):
    def passes(call):
        return None if call.args is None else bool(call.args.get(field, "").strip())

    assert gate == "non-empty"
    if selector:
        return each_call(run, selector, passes)
    if run.final_text is None:
        return [("abstain", run.last_line)]
    return unless(bool(run.final_text.strip()), run.turns[-1].line if run.turns else START)


def custom(run, call):
    """The function in checks.py, which raises on arguments that were not recorded."""
    failed = [call for call in run.calls if not call.ok]
    if any(call.args is None for call in failed):
        return [("abstain", START)]
    return or_unseen(run, [("fail", call.line) for call in failed if "path" in call.args])


def edit_distance(one, other):
    row = list(range(len(other) + 1))
    for item in one:
        above, row = row, [row[0] + 1]
        for index, other_item in enumerate(other):
            row.append(min(row[-1] + 1, above[index + 1] + 1, above[index] + (item != other_item)))
    return row[-1]


def golden(run, tools, max_drift):
    called = [call.tool for call in run.calls]
    drift = edit_distance(called, tools) / max(len(called), len(tools))
    differing = [call for call, tool in zip(run.calls, [*tools, None], strict=False) if call.tool != tool]
    too_far = drift > max_drift and (None if run.hides("tool_calls") else True)
    return or_unseen(run, unless(negated(too_far), differing[0].line if differing else run.last_line))


def only_when(run, condition, findings):
    applies = condition.holds(run, NEVER)
    return findings if applies else [("abstain", START)] * (applies is None)
