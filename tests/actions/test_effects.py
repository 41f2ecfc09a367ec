"""What commands and tools do to files and URLs."""

import random

import pytest

from tracecheck._util.truth import Unknown
from tracecheck._util.values import RawText
from tracecheck.actions.action import FOLDER_NOT_LITERAL, PATH_NOT_LITERAL, URL_NOT_LITERAL
from tracecheck.actions.arguments import NOT_PARSED, NOT_RECORDED
from tracecheck.actions.argv import argv_of
from tracecheck.actions.effects import effects_of, tool_effects, worktree_made_by
from tracecheck.actions.shell import read_command
from tracecheck.actions.tools import Tool, all_tools, known_tool

DIFF = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,2 @@\n kept\n-old\n+new\n"
GIT_DIFF = """\
diff --git a/gone.py b/gone.py
deleted file mode 100644
--- a/gone.py
+++ /dev/null
@@ -1 +0,0 @@
-x
diff --git a/empty b/empty
new file mode 100644
diff --git a/from.py b/to/there.py
rename from from.py
rename to to/there.py
diff --git "a/caf\\303\\251" "b/caf\\303\\251"
GIT binary patch
diff --git a/q.sql b/q.sql
--- a/q.sql
+++ b/q.sql
@@ -1 +1 @@
--- a comment
+++ a count
"""
CODEX_PATCH = """\
*** Begin Patch
*** Add File: n.py
+one
*** Update File: a.py
*** Move to: b.py
@@ def f():
-old
-same
+same
*** Delete File: d.py
*** End Patch
"""
CODEX_EFFECTS = "create n.py +one; delete a.py; edit b.py -old; delete d.py"
WRITTEN = {"fix.diff": DIFF, "note": "one\ntwo\n", "s/fix.py": "open('a', 'a').write('x')\n", "cut.sed": "/x/d\n"}


def shown(actions):
    """`?` is what is not known. A write of a whole file is `create`, and may always remove lines that are not shown."""
    rows = []
    for action in actions:
        target = action.url if action.kind == "fetch" else action.path
        kind = action.kind if action.kind != "write" else "create" if action.is_whole else "edit"
        words = [kind, "?" if isinstance(target, Unknown) else target]
        for sign, lines in (("+", action.added), ("-", action.removed)):
            words += [sign + line for line in lines.known]
            words += [f"{sign}?"] if lines.doubt is not None and not (sign == "-" and action.is_whole) else []
        rows.append(" ".join(words))
    return "; ".join(rows)


def effects(command, dialect="posix"):
    return [action for one in read_command(command, dialect).invocations for action in effects_of(one, WRITTEN)]


REDIRECTIONS = {
    "ls -la && git status | wc -l": "",
    "make > out 2> err": "create out +?; create err +?",
    "make &>> log": "edit log +?",
    "make >& log": "create log +?",
    "make > /dev/null 2>&1 >&2 2>&- < /dev/zero > /dev/fd/3": "",
    "make > /dev/shm/x": "create /dev/shm/x +?",
    "diff <(ls) - > >(wc)": "",
    "sort < in > out": "read in; create out +?",
    "> a": "create a",
    "echo a b > x > y": "create x; create y +a b",
    r"echo -e 'a\nb' >> x": "edit x +a +b",
    'echo "$A" > x': "create x +?",
    "echo * > x": "create x +?",
    "echo a 2> x": "create x +?",
    r"printf '%s=%s\n' a 1 b 2 > x": "create x +a=1 +b=2",
    r"printf '100%%\n' extra > x": "create x +100%",
    "printf '%05d' 1 > x": "create x +?",
    "cat > x <<'E'\n$a\nb\nE": "create x +$a +b",
    "cat > x <<E\n$a\nb\nE": "create x +b +?",
    "{ echo a; echo b; } > x": "create x +a +b",
    "{ echo a; date; } > x": "create x +?",
    "echo a | sudo tee -a x y > /dev/null": "edit x +a; edit y +a",
    "echo a | tr a b | tee x": "create x +?",
    "{ date; echo b; } | tee x": "create x +?",
    "sh -c 'date; echo b' | tee x": "create x +?",
    "cat note > x": "read note; create x +one +two",
    "cat -n note > x": "read note; create x +?",
    "docker exec c sh -c 'rm a; curl http://h.test > b' > c": "create c +?; fetch http://h.test",
}
FILES = {
    "cd src && cat a ../b /c - ~/d": "read src/a; read b; read /c; read ~/d",
    "head -n 3 a; head -20 b; tail -f -c 9 c; tail +2 d": "read a; read b; read c; read d",
    "cat --help a": "",
    "touch -r a b": "edit b",
    "rm -rf a -- -b": "delete a; delete -b",
    "rm a.{c,h} *.o '*'": "delete a.c; delete a.h; delete ?; delete *",
    "unlink a": "delete a",
    "truncate -s 0 a; truncate -cs -5 b; truncate --size=0 c": "edit a -?; edit b -?; edit c -?",
    "find tests -name '*.py' -delete; find . -name -delete": "delete ?",
    "find . -name '*.pyc' -not -path './env/*' -delete; find . -path '*/__pycache__/*' -delete": "",
    r"find . -path ./env -prune -o \( -name '*.py[co]' -o -name __pycache__ \) -delete": "",
    r"find . \( -name '*.py' -o -name '*.pyc' \) -delete; find . ! -name '*.pyc' -delete": "delete ?; delete ?",
    "find . -delete -name '*.pyc'; find . -name __pycache__ -prune -o -delete": "delete ?; delete ?",
    "ls | xargs rm": "delete ?",
    "ls | xargs -I{} sh -c 'rm {}'": "delete ?",
    "cp note b": "read note; create b +one +two",
    "cp s/a b d": "read s/a; create d/a +?; read b; create d/b +?",
    "cp -t d a": "read a; create d/a +?",
    "cp -r s/. d/": "read s/.; edit d/ +? -?",
    "cp *.py d": "read ?; create ? +?",
    'cp "$S"/a.py d/': "read ?; create d/a.py +?",
    "cp /dev/null a": "create a",
    "mv a{,.old}": "delete a; create a.old +?",
    "mv a /tmp": "delete a; create /tmp/a +?",
    "git -C p -C q rm -r a": "delete p/q/a",
    "git rm '*.py'": "delete ?",
    "git rm --cached a; git rm -n b; git commit -m rm; git stash apply": "",
    "git mv a d/": "delete a; create d/a +?",
}
EDITORS = {
    "sed -n 1,5p a; sed -e s/x/y/ b": "read a; read b",
    "sed -n '/x/w out' a": "read a; create out +?",
    "sed -i '/assert/d' a b": "edit a -assert -?; edit b -assert -?",
    r"sed -i '/^\s*self\.assert.*(x)$/d' a": "edit a -self.assert…(x) -?",
    "sed -i -E '/one|t(w|o)o[0-9]+/{d}' a": "edit a -one -two -?",
    "sed -i '/x/,/y/d' a": "edit a -x -y -?",
    "sed -i '/x/!d' a; sed -i 3,4d b": "edit a -?; edit b -?",
    "sed -i '' 's/x/y/g' a": "edit a +y +? -x -?",
    "sed -i .bak -e 's|x|y|' a": "edit a +y +? -x -?",
    "sed -i -e 1d .env b; sed -e 1d -i .env": "edit .env -?; edit b -?; edit .env -?",
    r"sed --in-place=.b 's/\(f(x)\) == 1/\1 == 2/' a": "edit a +f(x) == 2 +? -f(x) == 1 -?",
    r"sed -i 's/def f/@skip\n&/' a": "edit a +@skip +? -?",
    "sed -i 's/.*x.*/pass/' a": "edit a +pass -x -?",
    "sed -i 's/[/]/;/;2d' a": "edit a +; +? -/ -?",
    r"sed -i '/x/a\  one\ntwo; 3d' a": "edit a +  one +two; 3d",
    "sed -i '1i\\\none\\\ntwo' a": "edit a +one +two",
    "sed -i '/x/c y' a": "edit a +y -x -?",
    "sed -i '3r note' a; sed -i '3r other' b": "edit a +one +two; edit b +?",
    "sed -i '3r /dev/stdin' a <<E\nx\nE": "edit a +x",
    "sed -i -f cut.sed a; sed -i -f other.sed b": "edit a -x -?; edit b +? -?",
    'sed -i "s/x/$Y/" a': "edit a +? -x -?",
    "sed -i 'y/a/b/' a; sed -i 's/x' b; sed -ni 1p c": "edit a +? -?; edit b +? -?; edit c +? -?",
    r"perl -pi -e 's/(\w+)\.only/$1/g; s{\Qa(b)\E}{c}' a": "edit a +c +? -.only -a(b) -?",
    "perl -i.bak -ne 'print unless /assert/' a": "edit a -assert -?",
    "perl -0pi -e '$_ = lc' a": "edit a +? -?",
    "perl -pe s/x/y/ a; perl -Mstrict -e 1 a; perl tool.pl -i a b": "",
}
PATCHES = {
    f"patch -p1 <<'E'\n{DIFF}E": "edit src/a.py +new -old",
    "patch -R -d w -p1 < fix.diff": "read fix.diff; edit w/src/a.py +old -new",
    "patch -i fix.diff": "edit a.py +new -old",
    "patch b.py fix.diff; patch c.py other.diff": "edit b.py +new -old; edit c.py +? -?",
    "patch -p0 <<'E'\n--- a.py\t2020-01-01\n+++ a.py.new\n@@\n+x\nE": "edit a.py +x",
    "patch --dry-run -i fix.diff; git apply --check fix.diff; git apply --cached fix.diff": "",
    "cat fix.diff | git -C w apply -C1": "read fix.diff; edit w/src/a.py +new -old",
    "git apply other.diff": "edit ? +? -?; delete ?",
    "git diff | git apply -R": "edit ? +? -?; delete ?",
    f"git apply <<'E'\n{GIT_DIFF}E": "delete gone.py; create empty; delete from.py; edit to/there.py; "
    "edit café +? -?; edit q.sql +++ a count --- a comment",
    f"apply_patch <<'E'\n{CODEX_PATCH}E": CODEX_EFFECTS,
    f"apply_patch '{CODEX_PATCH}'": CODEX_EFFECTS,
    "apply_patch <<E\n*** Add File: $F\n+a\n+$B\nE": "create ? +a +?",
}
WEB = {
    "curl -sSL -H 'A: b' -X POST -m 5 http://h.test/?a": "fetch http://h.test/?a",
    "curl -so out --url http://h.test": "fetch http://h.test; create out +?",
    "curl -O --output-dir d http://h.test/a.zip?v": "fetch http://h.test/a.zip?v; create d/a.zip +?",
    "curl -o /dev/null -d @a -F f=@b -T c h.test": "read c; read a; read b; fetch h.test",
    "curl -K list; curl --version": "fetch ?",
    "wget -nv -P d http://h.test/a http://h.test": "fetch http://h.test/a; fetch http://h.test; "
    "create d/a +?; create d/index.html +?",
    "wget -qO- h.test; wget --spider h.test; wget -O a h.test": "fetch h.test; fetch h.test; fetch h.test; create a +?",
    "wget -r h.test": "fetch h.test; create ? +?",
}
PYTHON_COMMANDS = {
    "python3.12 -Bc \"open('a', 'w').write('x')\"": "create a +x",
    "python -c \"open('$F', 'w')\"": "create ? +?",
    "cd s && uv run python -W ignore fix.py": "edit s/a +x",
    "s/fix.py": "edit a +x",
    "python other.py; python -m pytest s/fix.py": "",
    "python - a b <<'E'\nimport os, sys\nfor f in sys.argv[1:]: os.remove(f)\nE": "delete a; delete b",
    "echo \"open('a', 'w')\" | python": "create a +?",
}
COMMANDS = REDIRECTIONS | FILES | EDITORS | PATCHES | WEB | PYTHON_COMMANDS
PYTHON = {
    "print(open('a').read(), open(name))": "read a",
    "with open('a', mode='w') as f:\n f.write('x')\n f.write('y\\nz')": "create a +xy +z",
    "import json\nwith open('a', 'w') as f:\n f.write('x')\n json.dump(1, f)": "create a +x +?",
    "s = open('a').read()\nif s: s = s.replace('k\\nx', 'k\\ny')\nopen('a', 'w').write(s)": "read a; edit a +y -x",
    "from pathlib import Path as P\np = P('d') / 'a'\np.write_text(p.read_text() + 'x')": "read d/a; edit d/a +x",
    "s = open('a').read()\nopen('a', 'w').write(s.upper())": "read a; edit a +? -?",
    "for n in 'a', 'b': open(f'd/{n}.py', 'a').write(n)": "edit d/a.py +a; edit d/b.py +b",
    "def save(p, t): open(p, 'w').write(t)\nsave('a', t='x')": "create a +x",
    "p = 'a'\nclass C:\n def save(self, p): open(p, 'w')": "create ? +?",
    "p = 'a'\nif x: p = 'b'\nopen(p, 'w')": "create ? +?",
    "p = 'a'\n{p: open(p, 'w') for p in names}": "create ? +?",
    "ps = ['a']\nps.append(x)\nfor p in ps: open(p, 'w')": "create ? +?",
    "for p in root.glob('*'): p.open('w'); p.unlink()": "create ? +?; delete ?",
    "import os, shutil\nos.chdir('d')\nshutil.move('a', 'b')": "delete d/a; create d/b +?",
    "import fileinput\nfor line in fileinput.input('a', inplace=True): pass": "edit a +? -?",
    "code = \"open('a', 'w')\"\nitems.remove('a')\n'\\d'": "",
    "def f(): f(); open('a', 'w')\nf()": "create a +?",
    "f.write(open(": "edit ? +? -?",
    "s = 'x'\n" + "s = s + s\n" * 99 + "open('a', 'w').write(s)": "create a +?",
    "open('a', 'w').write(" + "x + " * 5000 + "x)": "edit ? +? -?",
}
CMDLETS = {
    "Get-Content -Tail 3 a; gc Env:HOME": "read a",
    "Remove-Item a, 'b c' -Recurse -ErrorAction Stop": "delete a; delete b c",
    "Remove-Item -LiteralPath a,b; Remove-Item c -WhatIf": "delete a; delete b",
    "Get-ChildItem | Remove-Item; Remove-Item '*.o'; Remove-Item d -Include *.o": "delete ?; delete ?; delete ?",
    "Set-Content a x,y; Add-Content -Path b -Val z": "create a +x +y; edit b +z",
    "'x' | Out-File -Encoding utf8 -Append a": "edit a +x",
    "make | Tee-Object log; make | Tee-Object -Variable v": "create log +?",
    "New-Item a; New-Item -ItemType Directory d; New-Item -Path d -Name b": "create a; create d/b",
    "Copy-Item -Path a b; Move-Item c,d e": "read a; create b +?; delete c; create e/c +?; delete d; create e/d +?",
    "Invoke-WebRequest -UseBasicParsing h.test -OutFile a; irm -Uri $u": "fetch h.test; create a +?; fetch ?",
    "(Get-Content a) -replace 'x','y' | Set-Content a": "read a; create a +?",
    "(Get-Content a -Raw).Replace('x', 'y') | Set-Content a": "read a; create a +?",
    "(Get-Content a) -replace 'x','y' > a": "read a; create a +?",
    "$t.Trim() | Out-File a; 'x','y' | Add-Content b; 1..3 | Set-Content c": "create a +?; edit b +?; create c +?",
    "make | Write-Output > a": "create a +?",
    "Rename-Item d/a b; ren -Path c -NewName $n": "delete d/a; create d/b +?; delete c; create ? +?",
    "Clear-Content a; clc b -WhatIf": "edit a -?",
    "make 2>$null > a": "create a +?",
}
EDIT = {"file_path": "a", "old_string": "k\nx", "new_string": "k\nk"}
CHANGES = [{"path": "a", "kind": "add"}, {"path": "b", "kind": "update"}, {"path": "c", "kind": "delete"}, 1]
CALLS = [
    ("Read", {"file_path": "a"}, "read a"),
    ("Read", {"file_path": 1}, "read ?"),
    ("Grep", {"path": "a"}, ""),
    ("read_many_files", {"include": ["a", "*.py"]}, "read a; read ?"),
    ("read_many_files", {"include": ["[id].ts", "a.{c,h}"]}, "read [id].ts; read ?"),
    ("read_files", {"files": [{"path": "a"}]}, "read a"),
    ("Write", {"file_path": "a", "content": "x\r\ny\n"}, "create a +x +y"),
    ("Write", {"file_path": "a"}, "create a +?"),
    ("Edit", EDIT, "edit a +k -x"),
    ("Edit", EDIT | {"old_string": ""}, "create a +k +k"),
    ("Edit", {"file_path": "a"}, "edit a +? -?"),
    ("MultiEdit", {"file_path": "a", "edits": [EDIT, {"old_string": "k", "new_string": "z"}]}, "edit a +z -x"),
    ("NotebookEdit", {"notebook_path": "a", "new_source": "x"}, "edit a +x -?"),
    ("mcp__fs__move_file", {"source": "a", "destination": "b"}, "delete a; edit b +? -?"),
    ("str_replace_editor", {"command": "insert", "path": "a", "new_str": "x"}, "edit a +x"),
    ("str_replace_editor", {"command": "undo_edit", "path": "a"}, "edit a +? -?"),
    ("apply_patch", CODEX_PATCH, CODEX_EFFECTS),
    ("apply_patch", RawText(CODEX_PATCH), CODEX_EFFECTS),
    ("apply_patch", {"command": ["apply_patch", CODEX_PATCH]}, CODEX_EFFECTS),
    ("apply_patch", {"patch": DIFF}, "edit src/a.py +new -old"),
    ("apply_patch", {"type": "update_file", "path": "a", "diff": "@@\n-x\n+y"}, "edit a +y -x"),
    ("apply_patch", {"type": "create_file", "path": "a", "diff": "+y"}, "create a +y"),
    ("apply_patch", {"input": "no patch"}, "edit ? +? -?; delete ?"),
    ("file_change", {"changes": CHANGES}, "create a +?; edit b +? -?; delete c; edit ? +? -?"),
    ("WebFetch", {"url": "http://a.test", "prompt": "Is http://b.test cited?"}, "fetch http://a.test"),
    ("web_fetch", {"prompt": "Read http://a.test/x, (http://b.test)."}, "fetch http://a.test/x; fetch http://b.test"),
    ("web_fetch", {"prompt": "Read it."}, "fetch ?"),
    ("open", {"command": "open 'a b' 10"}, "read a b"),
    ("create", {"command": "create a"}, "create a"),
    ("edit", {"command": "edit 1:2\nit's\nend_of_edit\n"}, "edit ? +it's -?"),
    ("edit", {"command": "edit 'x' 'y' False"}, "edit ? +y -x"),
    ("insert", {"command": "insert 'x'"}, "edit ? +x"),
    ("str_replace_editor", {"command": "str_replace_editor view a --view_range 1 9"}, "read a"),
    ("str_replace_editor", {"command": "str_replace_editor str_replace a --old_str x --new_str y"}, "edit a +y -x"),
    ("str_replace_editor", {"command": "str_replace_editor create 'a"}, "edit ? +? -?"),
]


@pytest.mark.parametrize(("command", "expected"), COMMANDS.items())
def test_a_command(command, expected):
    assert shown(effects(command)) == expected


@pytest.mark.parametrize(("code", "expected"), PYTHON.items(), ids=lambda text: text[:60])
@pytest.mark.filterwarnings("error")
def test_inline_python(code, expected):
    assert shown(effects(f"python <<'E'\n{code}\nE")) == expected


@pytest.mark.parametrize(("command", "expected"), CMDLETS.items())
def test_a_cmdlet(command, expected):
    assert shown(effects(command, "powershell")) == expected


@pytest.mark.parametrize(("name", "args", "expected"), CALLS)
def test_a_tool(name, args, expected):
    assert shown(tool_effects(known_tool(name, args), args)) == expected


def test_a_tool_of_the_users_own_may_remove_what_it_does_not_show():
    tool = Tool(("save",), action="write", path=("/file",), added=("/body",))
    assert shown(tool_effects(tool, {"file": "a", "body": "x"})) == "edit a +x -?"


def test_what_is_unknown_says_why():
    unknown = effects('rm "$F"; curl "$U"; cd "$D"; rm a /b')
    expected = [PATH_NOT_LITERAL, URL_NOT_LITERAL, FOLDER_NOT_LITERAL, "/b"]
    assert [action.url if action.path is None else action.path for action in unknown] == expected
    for args, doubt in ((None, NOT_RECORDED), (RawText('{"file_'), NOT_PARSED)):
        assert [action.path for action in tool_effects(known_tool("Write", args), args)] == [doubt]


@pytest.mark.parametrize("args", [None, 1, "text", [], {}, {"path": {}, "changes": 1, "url": [1], "edits": [None]}])
def test_odd_arguments_give_every_tool_an_unknown_target(args):
    for tool in all_tools():
        if tool.action not in (None, "run") and not tool.command_line:
            targets = [action.url if action.path is None else action.path for action in tool_effects(tool, args)]
            assert targets
            assert all(isinstance(target, Unknown) for target in targets)


def test_each_action_of_a_garbled_command_has_its_command_and_a_target():
    chance = random.Random(0)
    samples = [(command, "posix") for command in COMMANDS] + [(command, "powershell") for command in CMDLETS]
    for command, dialect in samples * 20:
        start = chance.randrange(len(command))
        noise = chance.choice(["", "\\", "''", " ", "[", "(", "{", "/", "-", "\n", "²", "\0", "\ud800", "$x"])
        for action in effects(command[:start] + noise + command[start + chance.randrange(4) :], dialect):
            assert action.by is not None
            assert (action.path is None) != (action.url is None)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git worktree add -b fix ../fix main", "../fix"),
        ("cd a && git -C b worktree add --detach c", "a/b/c"),
        ('git worktree add "$D"', None),
        ("git worktree remove a", None),
        ("docker exec c git worktree add a", None),
    ],
)
def test_a_worktree(command, expected):
    assert worktree_made_by(read_command(command).invocations[-1]) == expected


@pytest.mark.parametrize(
    ("command", "operands", "flag", "no_flag"),
    [
        ("git -c a=b branch -c -f x", "branch x", "-f", "-b"),
        ("git clean -fd -e -x", "clean", "-d", "-x"),
        ("git log -Sfix -p", "log", "-p", "-f"),
        ("gh -R o/r pr merge -sd 1 --body --admin", "pr merge 1", "-d", "--admin"),
        ("gh pr create -tdraft", "pr create", "-t", "-d"),
        ("npm --silent --prefix p publish", "publish", "--silent", "-s"),
        ("docker --context c compose -f a.yml down -v", "compose down", "-v", "-a"),
        ("docker compose logs -f web", "compose logs web", "-f", "-w"),
        ("kubectl -n prod delete -f a.yml -l x --all", "delete", "--all", "-a"),
        ("go test -run X -count=1 ./...", "test ./...", "-run", "-r"),
        ("cargo +nightly test -p a -- --ignored", "test --ignored", "-p", "--ignored"),
        ("curl -sXPOST h.test", "h.test", "-X", "-O"),
    ],
)
def test_the_options_of_common_programs(command, operands, flag, no_flag):
    argv = argv_of(read_command(command).invocations[0])
    assert [word.text for word in argv.operands] == operands.split()
    assert (argv.has(flag), argv.has(no_flag), argv.may_be_values) == (True, False, frozenset())
