"""Arguments and options that several commands share."""

from collections.abc import Collection
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from tracecheck._util.fields import FieldPath
from tracecheck._util.text import did_you_mean
from tracecheck.cli.terminal import stop
from tracecheck.config.load import LoadOptions, load_file
from tracecheck.config.toml_file import RuleFileError
from tracecheck.formats.registry import FORMATS
from tracecheck.llm.settings import ModelSettings
from tracecheck.output import check
from tracecheck.rules.ruleset import RuleSet


def one_of(choices: Collection[str]) -> dict[str, Any]:
    """The settings of an option that takes one of these words."""

    def validate(value: str | None) -> str | None:
        if value is not None and value not in choices:
            raise typer.BadParameter(f'"{value}" is not known{hint_among(value, choices)}')
        return value

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return {"callback": validate, "autocompletion": complete}


def hint_among(word: str, choices: Collection[str]) -> str:
    return did_you_mean(word, choices) or f"; choose from {', '.join(choices)}"


def format_option(names: Collection[str], meaning: str = "") -> Any:
    return typer.Option("--format", metavar="NAME", help=meaning or f"{', '.join(names)}.", **one_of(names))


def fraction(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # also refuses NaN, which a range check lets through
        raise typer.BadParameter("must be between 0 and 1")
    return value


def field(name: str | None) -> str | None:
    try:
        return name if name is None else FieldPath(name).name
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def load_settings(rules: str | None) -> RuleSet:
    """For a command that runs none of a file's rules, but takes its `[input]`, `[actions]` and secrets."""
    return RuleSet(()) if rules is None else load_file(rules, LoadOptions(dry=True, needs_rules=False))


def settings_or_stop(rules: str | None, input_format: str | None) -> RuleSet:
    try:
        rule_set = load_settings(rules)
    except RuleFileError as error:
        stop(error.problems)
    return replace(rule_set, read_options=replace(rule_set.read_options, input_format=input_format))


RulesForInput = Annotated[
    str | None, typer.Option("--rules", metavar="FILE", help="Take the input table, and prices, from this rule file.")
]
Traces = Annotated[
    list[str] | None,
    typer.Argument(metavar="TRACE", help="Files, folders or globs; - is standard input.", show_default=False),
]
InputFormat = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"Skip detection and read as: {', '.join(sorted(FORMATS))}.", **one_of(FORMATS)),
]
Output = Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")]
ShowAll = Annotated[bool, typer.Option("--all", help="Show every row, not only the first few.")]
ReportFormat = Annotated[str, format_option(check.FORMAT_NAMES)]
TableOrJson = Annotated[str, format_option(("table", "json"))]
Reports = Annotated[
    list[str] | None,
    typer.Option("--report", metavar="NAME=FILE", help="Also write this format to a file. Repeatable."),
]
AllowExec = Annotated[bool, typer.Option("--allow-exec", help="Let the rule file run commands and Python functions.")]

_MODELS = "Gates and judges"
Offline = Annotated[
    bool, typer.Option("--offline", help="Use only cached model replies; abstain on a miss.", rich_help_panel=_MODELS)
]
CacheDir = Annotated[str, typer.Option(metavar="DIR", help="Where model replies are kept.", rich_help_panel=_MODELS)]
MaxModelCalls = Annotated[
    int, typer.Option(min=0, metavar="N", help="Abstain after this many uncached calls.", rich_help_panel=_MODELS)
]
GateJobs = Annotated[
    int, typer.Option(min=1, metavar="N", help="How many gates run side by side.", rich_help_panel=_MODELS)
]
MODEL_DEFAULTS = ModelSettings()
