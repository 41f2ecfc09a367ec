"""The effects of one simple command: those of its program, and those of its redirections."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial

from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action
from tracecheck.actions.argv import Argv, argv_of, program_name
from tracecheck.actions.effects import files, patching, web
from tracecheck.actions.effects.find import find
from tracecheck.actions.effects.git import git
from tracecheck.actions.effects.perl import perl
from tracecheck.actions.effects.powershell import cmdlet
from tracecheck.actions.effects.python import is_python, python
from tracecheck.actions.effects.sed import sed
from tracecheck.actions.effects.site import Site
from tracecheck.actions.effects.streams import printed, takes_stdout
from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Redirect

_Reader = Callable[[Site], Iterable[Action]]
_ArgvReader = Callable[[Site, Argv], Iterable[Action]]
_BY_ARGV: dict[str, _ArgvReader] = {
    "cat": files.cat,
    "head": files.cat,
    "tail": files.tail,
    "tee": files.tee,
    "touch": files.touch,
    "cp": files.cp,
    "mv": files.mv,
    "rm": files.rm,
    "unlink": files.rm,
    "truncate": files.truncate,
    "find": find,
    "sed": sed,
    "gsed": sed,
    "perl": perl,
    "patch": patching.patch,
    "apply_patch": patching.apply_patch,
    "applypatch": patching.apply_patch,
    "curl": web.curl,
    "wget": web.wget,
}


def effects_of(invocation: Invocation, written: Mapping[str, str]) -> Iterable[Action]:
    """`written` has the text of files that the run wrote, by their paths from the start of the call."""
    reader = _reader_of(program_name(invocation))
    if reader is None and not invocation.redirects:
        return ()
    site = Site(invocation, invocation.folder, written)
    actions = [] if reader is None else list(reader(site))
    if invocation.redirects:
        inputs = [one.target for one in invocation.redirects if one.operator in ("<", "<>")]
        actions = [*site.read(*inputs), *actions, *_outputs(site)]
    return [action for action in actions if action.kind == "fetch"] if invocation.in_container else actions


@lru_cache(maxsize=512)
def _reader_of(program: str) -> _Reader | None:
    if program in _BY_ARGV:
        return partial(_by_argv, _BY_ARGV[program])
    if program == "git":
        return git
    if is_python(program) or program.endswith(".py"):
        return python
    return partial(cmdlet, name=program) if program[:1].isupper() and "-" in program else None


def _by_argv(reader: _ArgvReader, site: Site) -> Iterable[Action]:
    argv = argv_of(site.by)
    return () if argv.has("--help", "--version") else reader(site, argv)


def _outputs(site: Site) -> Iterator[Action]:
    redirects = site.by.redirects
    last = next((one for one in reversed(redirects) if takes_stdout(one)), None)
    for redirect in filter(_opens_for_writing, redirects):
        if redirect.operator == "<>":
            yield from site.edit(redirect.target, UNSEEN_LINES, UNSEEN_LINES)
            continue
        text = printed(site) if redirect is last else NO_LINES if takes_stdout(redirect) else UNSEEN_LINES
        yield from site.write(redirect.target, text, appends=redirect.operator.endswith(">>"))


def _opens_for_writing(redirect: Redirect) -> bool:
    target = redirect.target
    if redirect.operator == ">&":  # else it copies or closes a descriptor
        return not redirect.descriptor and target.literal and bool(target.text.strip("-0123456789"))
    return ">" in redirect.operator and target.text != "/dev/null"
