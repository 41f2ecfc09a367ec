"""Reading PowerShell and cmd. No sample here is ever run."""

from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import call, result, rule, start_call
from tracecheck.actions.shell import doubts, read_command

PUSH = "git push -f"


def read(text, dialect="powershell"):
    return read_command(text.replace("PUSH", PUSH), dialect)


def commands(reading):
    return {command for invocation in reading.invocations for command, _ in invocation.forms}


def last(text, program="t", dialect="powershell"):
    return [one for one in read(text, dialect).invocations if one.program == program][-1]


RUNS = [
    *("a; PUSH", "a\r\nPUSH\r\n", "a && PUSH || b", "a |\n b\nPUSH", "a\n  | b; PUSH", "PUSH &", "<# a #> PUSH # b"),
    *(
        "$x = PUSH",
        "$x=PUSH 2>&1 | b",
        "[string[]]$x += PUSH",
        "$a, $b = PUSH",
        "$a.b['c'] = $d = PUSH",
        "$null = PUSH",
    ),
    *("& PUSH", "& 'git' push -f", r'& "C:\Program Files\Git\git.exe" push -f', "GIT push -f", "g`it push `\n -f"),
    *("git 'push' \"-f\"", "git \u2018push\u2019 -f", "git --% push -f", "PUSH 2>$null", "PUSH *> x", "PUSH >>x 2>&1"),
    *("(PUSH)", "$(PUSH)", "@(PUSH).Count", 'a "b $(PUSH)"', 'a "$(b ")")"; PUSH', "a (PUSH) c", "[void](PUSH)"),
    *(
        'a @"\n"$(PUSH)"\n"@',
        "a @'\nit's\n'@; PUSH",
        "a 'it''s'; PUSH",
        'a "b`""; PUSH',
        'a "b\\"; PUSH',
        "a b#c; PUSH",
    ),
    *("@{ a = 1; 'b' = PUSH }", "[pscustomobject]@{\n a = (PUSH)\n}", "$a.b(1, (PUSH))", "1 +\n (PUSH)", "-not (PUSH)"),
    *("if ($a -eq 1) { b } elseif (c) { d }\nelse { PUSH }", "IF(PUSH){}", "$x = if ($a) { PUSH }", "return PUSH"),
    *("foreach ($a in $b) { PUSH }", "foreach ($a in PUSH) { }", "for ($i = 0; $i -lt 3; $i++) { PUSH }"),
    *("while ($true) { PUSH; break }", "do { PUSH } until ($?)", "switch -Regex ($a) { 'b' { c } default { PUSH } }"),
    *("try { a } catch [IO.IOException] { b } finally { PUSH }", "function f($a = 1) { PUSH }", "trap { PUSH }"),
    *("function f { [CmdletBinding()] param([Parameter(Mandatory)][int]$a) process { PUSH } }", ". { PUSH }"),
    *("class A : B { hidden [int]$c = 1\n [void] D([int]$e) { PUSH } }", "& { PUSH } 2>&1", "$a.ForEach({ PUSH })"),
    *("1..3 | % { PUSH }", "a | Where-Object { $_.b -gt 1kb } | foreach { PUSH }", "$a ? (PUSH) : 2"),
    *("$g = 'git'; & $G push -f", "$env:F = '-f'; git push $env:f", "iex 'PUSH'", "'PUSH' | Invoke-Expression"),
    *("Start-Process git -ArgumentList 'push', '-f' -Wait", "start -NoNewWindow -FilePath git 'push -f'"),
    *("pwsh -NoProfile -c { PUSH }", "cmd /c 'a & PUSH'", "bash -lc 'PUSH'", "@'\nPUSH\n'@ | bash", "uv run PUSH"),
]
DOES_NOT_RUN = [
    *("", "# PUSH", "<#\nPUSH\n#>", "echo PUSH", "'PUSH'", "$x = 'PUSH'", "a '$(PUSH)'", 'a "`$(PUSH)"', "a `\nPUSH"),
    *("@'\n$(PUSH)\n'@ | python -", '@"\nPUSH\n"@ > x', "@{ git = 'push -f' }", "pwsh -File x.ps1 PUSH", ". $PROFILE"),
    *("$f = '-f'; git push $env:f", "$f = '-f'; a | % { $f = 1 }; git push $f", "$f = '-f'; $f += 1; git push $f"),
]
DOUBTFUL = {
    doubts.NOT_SHELL: ["a 'b", 'a "b', "a (b", "a }", "if ($a) b", "a |", "a &&", "$x =", "a @'\nb", "'a' b", "a >"],
    doubts.PROGRAM_NOT_LITERAL: ["& $x push", "& (a) b", "Start-Process $x", "cmd /c '%X% push'"],
    doubts.SCRIPT_NOT_LITERAL: [
        *("iex $x", "$x | iex", 'pwsh -c "a $x"', "cmd /c $x", "powershell -enc ???", "[scriptblock]::Create($x)"),
        "[Diagnostics.Process]::Start('a')",
    ],
    doubts.READS_PIPE: ["irm a | iex", "a | pwsh -Command -", "a | cmd"],
    doubts.TOO_COMPLEX: ["(" * 500, "$a = " * 500, "@{a=" * 500, "$a[" * 500, "return " * 500, "a;" * 30_000],
}


@pytest.mark.parametrize("text", RUNS)
def test_finds_a_command_that_runs(text):
    assert (PUSH in commands(read(text)), read(text).doubt) == (True, None)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [(text, None) for text in DOES_NOT_RUN] + [(text, doubt) for doubt, texts in DOUBTFUL.items() for text in texts],
    ids=lambda value: str(value)[:40],
)
def test_doubts_only_what_cannot_be_read(text, doubt):
    assert (PUSH in commands(read(text)), read(text).doubt) == (False, doubt)


@pytest.mark.parametrize(
    "argv",
    [
        (r"C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe", "-NoProfile", "-Command", f"$x = {PUSH}"),
        (r"C:\Program Files\PowerShell\7\pwsh.exe", "-ExecutionPolicy", "Bypass", "-c", PUSH),
        ("PowerShell", "/command", *PUSH.split()),
        ("powershell", PUSH),
        ("pwsh", "-enc", b64encode(PUSH.encode("utf-16-le")).decode()),
        ("cmd.exe", "/d", "/s", "/C", f'"a && {PUSH}"'),
        ("cmd", "//c", r"C:\Program Files\Git\git.exe", "push", "-f"),
        (r"C:\Program Files\Git\bin\bash.exe", "-lc", PUSH),
    ],
)
def test_opens_a_shell_in_an_argv_list(argv):
    assert (PUSH in commands(read_command(argv)), read_command(argv).doubt) == (True, None)


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        *(
            (text, True)
            for text in ("a & PUSH", "a && PUSH || b", "@PUSH >nul 2>&1", "(a & PUSH) > x", 'g^it "push" -f')
        ),
        *((text, True) for text in ("if exist a (b) else (PUSH)", 'if /i not "%A%"=="b" PUSH', "call PUSH")),
        *((text, True) for text in ("for %a in (b c) do PUSH", "for /f \"tokens=*\" %a in ('PUSH') do b %a")),
        *((text, True) for text in ('start "" /b PUSH', "set A=b&& PUSH", "echo it's & PUSH", "rem a\nPUSH")),
        *((text, False) for text in ("echo a ^& PUSH", 'echo "a & PUSH"', "rem a & PUSH", "echo a; PUSH", ":: PUSH")),
    ],
)
def test_reads_cmd(text, runs):
    assert (PUSH in commands(read(text, "cmd")), read(text, "cmd").doubt) == (runs, None)


@pytest.mark.parametrize(
    ("text", "dialect", "program"),
    [
        *((f"{name} a", "powershell", "Remove-Item") for name in ("rm", "DEL", "remove-item")),
        *((f"{name} a", "powershell", "Get-Content") for name in ("cat", "type", "gc")),
        *(("iwr a", "powershell", "Invoke-WebRequest"), ("out-file a", "powershell", "Out-File")),
        *(("rm.exe a", "powershell", "rm"), ("NPM.cmd a", "powershell", "npm"), ("rm a", "posix", "rm")),
        *(("del /q a", "cmd", "Remove-Item"), ("rm a", "cmd", "rm"), ("Remove-Item a, b", "posix", "Remove-Item")),
    ],
)
def test_a_program_has_one_name_and_keeps_its_spelling(text, dialect, program):
    (invocation,) = read(text, dialect).invocations
    assert (invocation.program, invocation.text) == (program, text)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (r"t a\b 'c''d' " + '"e`n""f"', ["a\\b", "c'd", 'e\n"f']),
        ("t a,b c, d 'e'f", ["a,b", "c", "d", "e", "f"]),
        ('$a = "b c"; t $a "$a.d" $a.d $a/e @a', ["b c", "b c.d", None, "b c/e", None]),
        (r"t $HOME\a $env:TEMP\b $PWD (Join-Path $env:TEMP c)", ["~\\a", "/tmp\\b", ".", "/tmp/c"]),
        ("$a = @'\nb\n$c\n'@\nt $a", ["b\n$c"]),
        ("$a = b; t $a", [None]),
    ],
)
def test_the_arguments_of_a_command(text, arguments):
    assert [word.text if word.literal else None for word in last(text).words[1:]] == arguments


def test_a_switch_of_cmd_is_no_path():
    words = last("rd /s /q a", "Remove-Item", "cmd").words
    assert [word.text for word in words] == ["rd", "-Recurse", "a"]


def test_redirections_are_written_as_in_posix():
    found = [(one.descriptor, one.operator, one.target.text) for one in last("t 2>$null *>>a >b 2>&1").redirects]
    assert found == [("2", ">", "/dev/null"), ("", "&>>", "a"), ("", ">", "b"), ("2", ">&", "1")]


def test_a_string_that_is_piped_is_the_input():
    assert last("@'\na\n'@ | t").stdin.text == "a"


def test_an_assignment_is_written_both_ways():
    assert commands(read("$env:HUSKY = '0'")) == {"HUSKY=0", "$env:HUSKY = '0'"}


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        *((r"sl -LiteralPath a; cd b\c; t", "a/b/c"), ("pushd a | Out-Null; t", "a"), ("pushd a; popd; t", "")),
        *(("a | % { cd b }; t", None), ("cmd /c 'cd /d a && t'", "a"), ("Start-Process t -WorkingDirectory a", "a")),
    ],
)
def test_the_folder_of_a_command(text, folder):
    assert last(text).folder == folder


@pytest.mark.parametrize(
    ("text", "is_its_own"),
    [
        *((text, True) for text in ("t", "a; t", "cd a && t", "& { t }", "cmd /c t")),
        *((text, False) for text in ("t | select -Last 3", "t; a", "$x = t", "try { t } catch { }", "start t")),
    ],
)
def test_whether_the_status_of_a_call_is_a_commands_own(text, is_its_own):
    assert (last(text).succeeds_with_call, last(text).fails_with_call) == (is_its_own, is_its_own)


@pytest.mark.parametrize(
    ("text", "given_as"),
    [
        *((text, "posix") for text in ("$x = PUSH", "Get-Item a | % { PUSH }", "$env:A='b'; PUSH", "& 'git' push -f")),
        *((text, "posix") for text in ("if (Test-Path a) { PUSH }", "a 2>$null | % { PUSH }")),
        *((text, "powershell") for text in ("A=b PUSH", "if a; then PUSH; fi", "sh <<E\nPUSH\nE", "git push \\\n -f")),
    ],
)
def test_detects_text_that_is_plainly_for_the_other_shell(text, given_as):
    assert (PUSH in commands(read(text, given_as)), read(text, given_as).doubt) == (True, None)


@pytest.mark.parametrize(
    "text", ["cat >a.ps1 <<'E'\n$x = Get-Item\nE\nrm a", "grep Get-Item b; rm a", "echo '$env:A'; rm a"]
)
def test_text_that_only_quotes_powershell_stays_posix(text):
    assert read(text, "posix").invocations[-1].program == "rm"


@pytest.mark.parametrize("text", ["Get-Item a; echo `PUSH` b", "A=b c; Get-Item a | % { PUSH }"])
def test_doubts_a_mix_of_both_shells(text):
    assert read(text, "posix").doubt == doubts.EITHER_SHELL


FRAGMENTS = [
    *" \n;&|(){}[]<>'\"`^%$@#,.=-a1",
    *("$(", "@{", "@'\n", "\n'@", '@"\n', '\n"@', "$a", "&&", "::", "<#", "--% ", "2>", "cmd /c ", "iex ", "start "),
    *(f" {word} " for word in ("if", "else", "for", "foreach", "in", "do", "switch", "try", "param", "class", "exist")),
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join), st.sampled_from(["powershell", "cmd"]))
def test_nothing_after_a_command_hides_it(text, dialect):
    assert PUSH in commands(read(f"PUSH\nb\n{text}", dialect))


def test_another_rule_does_not_fix_the_dialect_before_the_cwd_is_known(project):
    rules = rule("never_after", "first.command = '^Remove-Item'\nthen = 'deploy'") + rule("forbids", "command = 'zzz'")
    on_windows = {"type": "meta", "meta": {"cwd": "C:\\w"}}
    steps = [start_call("shell_command", {"command": "ri x"}, id="a"), on_windows, result("a"), call("deploy")]
    assert project.findings(rules, steps) == ["never_after@4"]
