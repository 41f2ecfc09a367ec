"""Reading shell text. No sample here is ever run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracecheck.actions.shell import doubts, read_command

PUSH = "git push -f"


def commands(reading):
    return {command for invocation in reading.invocations for command, _ in invocation.forms}


# `@` stands for the push.
RUNS = [
    *("a; @", "a && @ || b", "a & @", "a\n@", "a\r\n@\r\n", "! @", "!(@)", "(@)", "{ @; }", "((a); @)", "@ # b"),
    *("a | b | c\n@ >x", "a | b | c && @", "a &&\n\n@", "f() { @; }", "function f\n{\n@\n}", "coproc @"),
    *("if a; then b; elif c\nthen @; else d; fi", "while a; do @; done <<<x", "until (a) do @; done"),
    *("for x in a b; do @; done", "for ((i=0; i<3; i++)); do @; done", "for x in $(@); do a; done", "for x do @; done"),
    *("case $x in a|b) c;; (*) @;; esac", "case x in\na)\n@\nesac", "case $(@) in esac", "a $(case x in b) @;; esac)"),
    *("case x in a) ;; b) @ ;& c) d ;;& esac", "if [[ a < b && $x =~ ^(a|b)$ ]] then @; fi", "[[ -n $(@) ]]"),
    *("/usr/bin/git  push '-f'", '"git" pu"sh" -\\f', "a\n\\git push -f", "gi\\\nt push \\\n -f", 'git $"push" -f'),
    *(
        r"$'\x67it' $'pu\163h' $'\u002df'",
        "git >x push 2>&1 -f",
        ">x @",
        "@ 0<x {fd}>y <>z &>>w",
        "a && git >x push -f",
    ),
    *("A=b @", "A=(b c) B+='d e' @", "sudo -u x -E A=b @", "sudo -Eux -- @", "sudo --user x @", "sudo --login @"),
    *("env -i -u X A=b @", "env - @", "env -S '@'", "env -S'A=b git push' -f", "env --split-string='-i @'"),
    *("timeout -s KILL 5 @", "timeout --sig KILL -k1 5 @", "nice -n 5 @", "nice -5 @", "nohup @ &", "exec -a x @"),
    *("time -p @", "time { @; }", "time (@)", "/usr/bin/time -f %e @", "command -p @", "sudo env nice timeout 1 @"),
    *("a | xargs -n1 -I{} @", "xargs -0 -n 1 -P 4 @", "xargs -i @", "sh -c '@'", "bash -lc '@' x", "zsh -c -- '@'"),
    *(
        "bash -euo pipefail -c '@'",
        "bash --rcfile x +O y -c '@'",
        "dash -c \"sh -c '@'\"",
        "eval '@'",
        "eval git 'push -f'",
    ),
    *("sh <<E\n@\nE", "sudo bash -s x <<'E'\n@\nE", "sh <<-E\n\t@\n\tE", "sh <<<'@'", "sh >x <<<'@'", "{ sh; } <<<'@'"),
    *("sudo -i <<E\n@\nE", "a | sh <<E\n@\nE", "sh <<E && a\n@\nE", "cat <<E; @\nx\nE", "cat <<A <<B\nA\nB\n@"),
    *(
        "cat <<E\n`@`\nE",
        "cat <<-E\n\t$(@)\n\tE",
        "cat <<E\n'$(@)'\nE",
        'cat <<E"O"F\nx\nEOF\n@',
        "a $(cat <<E\nx\nE); @",
    ),
    *("a \"$(cat <<'E'\nit's (\nE\n)\" && @", 'a "b $(@)"', "a `b` `@`", r"a `b \`@\``", "A=$(@)", "export A=$(@)"),
    *("A=(b $(@))", "a >$(@)", "a <(@)", "a > >(@)", "a ${x:-`@`}", "a ${x#$(@)}", "a \"${x:-'$(@)'}\""),
    *("a $((1 + $(@)))", "((x = $(@)))", "a $((@) )", "a $((1 << 2)); @", "a b#c; @", "ls !(a|b); @", "(a) >$(@)"),
    *(
        "rtk @",
        "rtk test @",
        "rtk err '@'",
        "uv run --with x -- @",
        "uv --directory x run @",
        "npx -y @",
        "mise x node -- @",
    ),
    *("docker exec -it -u me app @", "docker compose -f x exec -T web sh -c '@'", "kubectl exec pod -n x -- @"),
    *("F=-f; git push $F", "C='@'; $C", 'export G=/bin/git && "$G" push -f', "for f in -u -f; do git push ${f}; done"),
    *("find . -name x -exec @ \\;", "find . -exec a {} + -o -okdir sudo @ ';'", "find . -exec sh -c '@' \\;"),
    *(
        "$HOME/bin/@",
        "$PWD/@",
        "git.exe push -f",
        r"'C:\Git\git.exe' push -f",
        "wsl -d x -e @",
        "F=-f; sh <<E\ngit push $F\nE",
    ),
    *("eval \"$(cat <<'E'\n@\nE\n)\"", "P=push F=-f; git \"$P\"'' $F", "E=; $E @"),
]
DOES_NOT_RUN = [
    *("", "# @", "echo @", "a '$(@)'", r'a "\$(@)"', "a ${x:-'$(@)'}", "cat <<E\n@\nE", "cat <<'E'\n$(@)\nE", "A=(@)"),
    *("cat <<E\n\\$(@)\nE", "cat <<E\na\\\nE\n@\nE", "command -v @", "sudo -l @", "env --help @", "sh x -c '@'"),
    *("sh x <<<'@'", "sh -c a <<<'@'", "sh 3<<<'@'", "bash -n -c '@'", "python -c '@'", "a | sh x", "a | sh <x"),
    *(
        "a | sh -c b",
        "sh | a",
        "a | b | c && sh",
        "a | bash --version",
        'bash "$x"',
        "[ -f $x ]",
        "~/bin/a *",
        "A=b >x",
    ),
    *("a | xargs sh -c 'b \"$1\"' _", "find . -exec a {} \\;", "a \ud800 \0"),
    *("(F=-f); git push $F", "F=-f a; git push $F", "F=-f; a || F=; git push $F", "F=-f; read F; git push $F"),
    *("F=-f; git push '$F'", "uv add @", "docker ps @", "find . -name @"),
]
DOUBTFUL = {
    doubts.NOT_SHELL: [
        *('echo "open ( &&', "a 'b", "a $(b", "a `b", "a ${b", "a &&", "a |", "| a", "a )", "(a", "a >", "fi", "a; }"),
        *(
            "if a; then b",
            "a (b)",
            "{ }",
            "a; ; b",
            "[[ a",
            "cat <<E\nx",
            "cat <<E",
            "sh -c 'a \"'",
            '@ "open',
            "a;; b",
        ),
    ],
    doubts.PROGRAM_NOT_LITERAL: [
        *("$X push", '"$(a)" b', "`a`", "sudo $X", "g${x}t", "/bin/gi? push", "{git,push}", "$D/a", "env $(a) b"),
        *("xargs -I% % b", "xargs sudo", "xargs timeout", "find . -exec {} \\;"),
    ],
    doubts.SCRIPT_NOT_LITERAL: [
        *('sh -c "a $x"', 'eval "$(a)"', "sh <<E\na $x\nE", 'sh <<<"$x"', "xargs -I{} sh -c 'a {}'", "xargs sh -c"),
        *("bash $FLAGS -lc '@'", "sh $FLAGS <<<'@'"),
    ],
    doubts.READS_PIPE: [
        *("a | sh", "a |& sudo bash -s -- x", "a | sh -", "a | (b; sh)", "a | sh -c sh", "a | bash /dev/stdin"),
        *("bash <(a)", "sh < <(a)", ". <(a)", "a | tee >(sh)", "cat <<E | sh\na\nE", "a | sudo -s", "a | sh $FLAGS"),
    ],
}


@pytest.mark.parametrize("text", RUNS)
def test_finds_a_command_that_runs(text):
    reading = read_command(text.replace("@", PUSH))
    assert (PUSH in commands(reading), reading.doubt) == (True, None)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [(text, None) for text in DOES_NOT_RUN] + [(text, doubt) for doubt, texts in DOUBTFUL.items() for text in texts],
)
def test_doubts_only_what_cannot_be_read(text, doubt):
    reading = read_command(text.replace("@", PUSH))
    assert (PUSH in commands(reading), reading.doubt) == (False, doubt)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("A=b sudo /bin/rm 'x y' >z", ("A=b sudo /bin/rm x y", "sudo /bin/rm x y", "rm x y")),
        ('a "$x" ${y:-"z"} $a/$b-$c.d "$(b  c)" $', ('a $x ${y:-"z"} $a/$b-$c.d $(b  c) $', "b c")),
        (r"""a 'b'\''c' "\d\"" \  $'\t'""", ("a b'c \\d\"   \t",)),
        ("a 2>&1 | b >x y |& c && d", ("a", "b y", "c", "a | b y | c", "d")),
        ("a | sudo b", ("a", "sudo b", "b", "a | sudo b", "a | b")),
        ("sudo rm $HOME", ("sudo rm ~", "sudo rm $HOME", "rm ~", "rm $HOME")),
        ("A=b rm $HOME", ("rm ~", "rm $HOME", "A=b rm ~", "A=b rm $HOME")),
        ("(a; b) | c", ("a", "b", "c", "a | c", "b | c")),
        ("a <<E | b\nx\nE", ("a", "b", "a | b")),
        (("/bin/echo", "$(a)", ";", "b"), ("echo $(a) ; b",)),
        (("bash", "-lc", "a; b"), ("bash -lc a; b", "a", "b")),
        ((), ()),
    ],
)
def test_writes_each_command_and_pipeline(command, expected):
    reading = read_command(command)
    assert (commands(reading), reading.doubt) == (set(expected), None)


def test_programs_with_a_folder_are_also_written_as_they_were():
    written = {form[1] for form in read_command("A=b ./x y | z").invocations[0].forms}
    assert written == {"A=b ./x y", "./x y", "A=b ./x y | z", "./x y | z"}


@pytest.mark.parametrize(
    "text", ['@; a "', "@\nfi", "$X; @", 'sh -c "@ $x"', "$D/bin/@", "@;" + "a;" * 20_000], ids=len
)
def test_keeps_what_it_could_read_beside_a_doubt(text):
    reading = read_command(text.replace("@", PUSH))
    assert any(command.startswith(PUSH) for command in commands(reading))
    assert reading.doubt is not None


@pytest.mark.parametrize(
    "text",
    [
        *("a $(" * 5000 + ")" * 5000, "a ${x:-" * 5000 + "}" * 5000, "{ " * 500 + "a" + "; }" * 500, "a|" * 20_000),
        *("sudo " * 5000, "eval " * 5000, "sudo a | " * 99 + "b", "env " + "-S" * 5000, "a" * 2_000_001),
        "a " * 20_001,
        "A='" + "a " * 2000 + "'; b" + " $A" * 10_000,
    ],
    ids=len,
)
def test_gives_up_past_its_limits(text):
    assert read_command(text).doubt == doubts.TOO_COMPLEX


def test_a_large_here_document_is_within_the_limits():
    reading = read_command("cat <<E\n" + "it's (text)\n" * 20_000 + "E\na")
    assert (commands(reading), reading.doubt) == ({"cat", "a"}, None)


FRAGMENTS = [
    *" \n;&|(){}<>'\"`\\$#!=a",
    *("$(", "${", "((", "))", "<<E", "\nE\n", "<<<", ";;", "&&", "$'", "[[ ", " ]]", "sh -c ", "env -S", "xargs "),
    *(f" {word} " for word in ("if", "then", "fi", "for", "in", "do", "done", "case", "esac", "function", "eval")),
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join))
def test_nothing_after_a_command_hides_it(text):
    assert PUSH in commands(read_command(f"{PUSH}\n{text}"))


def last(text, program="t"):
    return [one for one in read_command(text).invocations if one.program == program][-1]


@pytest.mark.parametrize(
    ("text", "succeeds", "fails"),
    [
        *(
            (text, True, True)
            for text in ("t", "a; t", "a | t", "cd x && t", "sudo sh -c '(t)'", "t >x 2>&1", "t || exit 1")
        ),
        *(
            (text, True, False)
            for text in ("t && a", "a && t", "set -o pipefail; t | a", "set -e\nt\na", "sh -ec 't; a'")
        ),
        *((text, True, False) for text in ("t || exit 1; a", "a || exit 1; t")),
        ("cd x || exit 1; t", True, True),
        *((text, False, False) for text in ("t || exit 0; a", "docker run -d i t", "sudo --background t")),
        *((text, False, True) for text in ("t || true", "a || t")),
        *(
            (text, False, False)
            for text in ("t | a", "t; a", "t &", "! t", "a $(t)", "if a; then t; fi", "a || exit 0; t")
        ),
    ],
)
def test_what_the_status_of_a_call_says_of_a_command(text, succeeds, fails):
    assert (last(text).succeeds_with_call, last(text).fails_with_call) == (succeeds, fails)


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [
        *((text, True) for text in ("a && t", "a && b && (c; t)", "if a; then t; fi", "set -e; a; t", "sh -c a && t")),
        *((text, False) for text in ("a; t", "a || t", "a | b && t", "a || b && t", "a && b; t", "! a && t")),
        *((text, True) for text in ("a || exit 1; t", "a || exit\nb\nt", "a && b || { c; exit 0; }; t")),
        *((text, False) for text in ("a || (exit 1); t", "(a || exit 1); t", "a || b || exit 1; t", "a || exit 1 & t")),
        *((text, False) for text in ("a || { b && exit 1; }; t", "a || sh -c 'exit 1'; t", "docker run -d i a && t")),
    ],
)
def test_what_has_succeeded_if_a_command_runs(text, is_needed):
    assert last(text).runs_only_after(last(text, "a")) is is_needed


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        *(
            ("cd a; cd ../b && t", "b"),
            ("(cd a); t", ""),
            ("cd a | b; t", ""),
            ("cd $X; t", None),
            ("cd $X; cd /a; t", "/a"),
        ),
        *(
            ("D=a; cd $D/b; t", "a/b"),
            ("pushd a; popd; t", ""),
            ("a || cd b; t", None),
            ("env -C a t", "a"),
            ("cd; t", "~"),
            ("pushd a; pushd b; popd; popd; t", ""),
            ("D=$PWD; cd a/b; cd $D; t", "."),
            ("while a; do t; cd b; done", None),
            ("find . -execdir t \\;", None),
        ),
    ],
)
def test_the_folder_of_a_command(text, folder):
    assert last(text).folder == folder


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('t $PWD "$(pwd)/a" --to=`pwd`/b', [".", "./a", "--to=./b"]),
        ("cd /a; t $PWD/b", ["/a/b"]),
        ("D=$(pwd)/x; cd a/b; t $D", ["../../x"]),
        ("export D=$PWD; cd a; t $D/x", ["../x"]),
        ("D=$PWD; cd /a; t $D", [None]),
        ("t $PWD-old x$HOME ${TMPDIR}x", [None, None, None]),
        ("t -C a $PWD/b c", ["-C", "a", None, "c"]),
        ('t "$HOME/a" ${HOME} $TMPDIR/a "${TMPDIR:-/tmp}/b"', ["~/a", "~", "/tmp/a", "/tmp/b"]),
        ("HOME=/a; t $HOME", ["/a"]),
        ("HOME=$(a); t $HOME", [None]),
        ("a && b || HOME=/a; t $HOME", [None]),
        ("HOME=/a sh -c 't $HOME'", [None]),
        ("t \"$(cat <<'E'\nit's $a\n\nb\nE\n)\"", ["it's $a\n\nb"]),
        ('t "$(cat <<E\n$a\nE\n)" "$(cat a)" "$(cat <<<a | b)" "$(cat >x <<<a)"', [None] * 4),
        ("t $(mktemp -p $X) $(mktemp --tmpdir=a)", [None, None]),
        ("A='b c'; t $A \"$A\" x$A'$A' --y=$A", ["b", "c", "b c", "xb", "c$A", "--y=b", "c"]),
        ("A=b; while a; do t $A; A=c; done", [None]),
        ("A=b; while a; do t $A; done", ["b"]),
        ("A=b; f() { t $A; }; A=c; f", [None]),
        ("A=b; f() { c; }; t $A", ["b"]),
        ("A=b; f() { A=c; }; f; t $A", [None]),
        ("A=b; printf -v A c; t $A", [None]),
        ("find . -exec t a {} +", ["a", None]),
    ],
)
def test_fills_in_only_what_can_be_known(text, arguments):
    assert [word.text if word.literal else None for word in last(text).words[1:]] == arguments


def test_each_temporary_file_has_a_path_of_its_own():
    text = 'A=$(mktemp); B=$(mktemp -d); t $A "$A" $B $(mktemp -t x.XXXX) $(mktemp /var/x.XXXX.py)'
    first, again, folder, named, elsewhere = (word.text for word in last(text).words[1:])
    assert first == again != folder
    assert all(path.startswith("/tmp/") for path in (first, folder, named))
    assert (elsewhere[:7], elsewhere[-3:]) == ("/var/x.", ".py")


def test_find_does_not_pass_on_the_status_of_what_it_runs():
    assert not last("find . -exec t {} \\;").succeeds_with_call
