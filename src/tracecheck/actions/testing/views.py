"""How much of what a command printed has reached the call's output, through pipes and log files."""

import re
from collections.abc import Iterator

from msgspec import Struct

from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.testing.greps import GREPS, keeps
from tracecheck.actions.testing.summaries import Printed

_PASS_ALL_ON = frozenset({"cat", "tee", "less", "more", "uniq", "Out-String", "Out-Host", "Tee-Object", "Get-Content"})
_SELECTS = frozenset({"Select-Object", "select"})
_SHOW_FILES = GREPS | {"cat", "head", "tail", "sed", "awk", "less", "more", "bat", "nl", "Get-Content", "type"}
_SHOW_LOGS = frozenset({"gh", "glab", "docker", "kubectl", "journalctl", "curl", "tmux"})
_MAY_END_EARLY = frozenset({"timeout", "gtimeout", "nohup"})
_LINE_COUNT = re.compile(r"(?:-n ?|--lines[= ]|-|-(?i:last|first) )([0-9]{1,9})(?: [^-].*)?").fullmatch
# A harness may trim blank lines from the ends of an output.
_TRIMMED = {"head": 2, "tail": 1}


class View(Struct):
    has_start: bool = True
    has_end: bool = True
    greps: list[Invocation] = []
    # Lines may be missing anywhere.
    has_holes: bool = False
    is_hidden: bool = False

    @property
    def is_whole(self) -> bool:
        return self.has_start and self.has_end and not (self.greps or self.has_holes)

    def would_show(self, lines: tuple[str, ...]) -> bool:
        """If they were at the end."""
        return self.has_end and not self.has_holes and all(keeps(grep, line) for grep in self.greps for line in lines)


def view_of(command: Invocation, invocations: list[Invocation], printed: Printed) -> View:
    layers = [*(one for one in invocations if command in one.inner), command]
    later = invocations[invocations.index(command) + 1 :]
    stages = list(command.downstream())
    logs, hides_output, hides_errors = _destinations(layers, stages)
    readers = [one for one in later if _shows(one, logs) or _shows_a_variable(one)]
    routes = [[reader, *reader.downstream()] for reader in readers]
    if hides_output and not routes:
        return View(has_holes=True, is_hidden=hides_errors)
    views = [_through(route, printed) for route in routes if hides_output or not stages] or [_through(stages, printed)]
    view = max(views, key=lambda one: (not one.has_holes, one.has_end, not one.greps, one.has_start))
    view.has_holes |= hides_errors and not hides_output
    view.has_start &= not printed.says("lost_middle")
    may_still_run = hides_output and any(one.program == "sleep" for one in later)
    view.has_end &= not (printed.says("lost_end") or may_still_run or any(o.program in _MAY_END_EARLY for o in layers))
    return view


def shows_other_logs(invocations: list[Invocation]) -> bool:
    """Whether a command prints a file or a log that this call did not write, which may hold an old summary."""
    written = {one.target.text for each in invocations for one in each.redirects if ">" in one.operator}
    written.update(word.text for one in invocations if one.program == "tee" for word in one.words[1:])
    for one in invocations:
        operands = [word.text for word in one.words[1:] if not word.text.startswith("-") and not word.text.isdigit()]
        if one.program in _SHOW_LOGS and not one.inner and operands[1:2] != ["create"]:
            return True
        if one.program in _SHOW_FILES and one.piped_from is None and operands and operands[-1] not in written:
            is_edit = one.program == "sed" and any(word.text.startswith("-i") for word in one.words)
            is_saved = any(">" in redirect.operator and not redirect.descriptor for redirect in one.redirects)
            if not (is_edit or is_saved):
                return True
    return False


def _destinations(layers: list[Invocation], stages: list[Invocation]) -> tuple[set[str], bool, bool]:
    """The files that get the output, and whether stdout and stderr go only there."""
    logs = {word.text for stage in stages if stage.program == "tee" for word in stage.words[1:]}
    hides_output = hides_errors = False
    for redirect in (redirect for one in (*layers, *stages) for redirect in one.redirects if ">" in redirect.operator):
        target = redirect.target.text
        if redirect.operator == ">&" and target.isdigit():
            hides_errors = hides_output if (redirect.descriptor, target) == ("2", "1") else hides_errors
            continue
        is_both = "&" in redirect.operator or redirect.descriptor == "*"
        hides_output |= is_both or redirect.descriptor in ("", "1")
        hides_errors |= is_both or redirect.descriptor == "2"
        logs.add(target)
    return logs - {"/dev/null", "-a"}, hides_output, hides_errors


def _shows(reader: Invocation, logs: set[str]) -> bool:
    sources = [*reader.words[1:], *(redirect.target for redirect in reader.redirects if redirect.operator == "<")]
    return reader.program in _SHOW_FILES and any(word.text in logs for word in sources)


def _shows_a_variable(one: Invocation) -> bool:
    """As after `out=$(pytest)`."""
    return one.program in ("echo", "printf") and one.piped_to is not None and not all(w.literal for w in one.words)


def _through(stages: list[Invocation], printed: Printed) -> View:
    view = View()
    filters = [stage for stage in stages if stage.program not in _PASS_ALL_ON and not _shows_a_variable(stage)]
    for stage in filters:
        end, is_last = _end_kept(stage), stage is filters[-1]
        if stage.program in GREPS:
            view.greps.append(stage)
        elif end is None:
            view.has_holes |= not (stage.program == "sort" and is_last)
        elif not (is_last and any(printed.line_count + _TRIMMED[end] < most for most in _most_lines(stage))):
            view.has_start &= end == "head"
            view.has_end &= end == "tail"
    return view


def _end_kept(stage: Invocation) -> str | None:
    if stage.program in _SELECTS:
        return {"-first": "head", "-last": "tail"}.get(stage.words[1].text.lower()) if stage.words[1:] else None
    return stage.program if stage.program in _TRIMMED else None


def _most_lines(stage: Invocation) -> Iterator[int]:
    arguments = " ".join(word.text for word in stage.words[1:])
    if not arguments:
        yield 10
    elif count := _LINE_COUNT(arguments):
        yield int(count[1])
