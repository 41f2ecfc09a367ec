from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracecheck._util.fields import FieldPath
from tracecheck.cli import flags
from tracecheck.cli.overwriting import refuse_to_overwrite
from tracecheck.cli.reporting import Outputs, problems_of
from tracecheck.cli.terminal import complain, progress_bar
from tracecheck.config.load import LoadOptions
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.options import CheckOptions
from tracecheck.llm.settings import ModelSettings
from tracecheck.output.suite import FORMAT_NAMES, render
from tracecheck.report.diagnostics import Problem

if TYPE_CHECKING:
    from tracecheck.suites.evaluation import Evaluation
    from tracecheck.suites.sampling import Sampling
    from tracecheck.suites.suite import Item, Suite

_AGENT = "Running the agent"


def run(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The suite: one item a file.", show_default=False)],
    traces: Annotated[
        list[str] | None, typer.Argument(metavar="TRACE", help="Recorded samples. With none, the agent is run.")
    ] = None,
    item_key: Annotated[
        str, typer.Option(metavar="FIELD", help="The metadata that names a run's item.", callback=flags.field)
    ] = "item",
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only items with such a tag.")] = None,
    exclude_tags: Annotated[list[str] | None, typer.Option("--exclude-tag", metavar="TAG", help="Not those.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--item", metavar="ID", help="Only the item with this id.")] = None,
    min_pass_rate: Annotated[
        float, typer.Option(metavar="0..1", help="An item below this blocks.", callback=flags.fraction)
    ] = 1,
    output_format: Annotated[str, flags.format_option(FORMAT_NAMES)] = "table",
    output: flags.Output = None,
    reports: flags.Reports = None,
    input_format: flags.InputFormat = None,
    allow_exec: flags.AllowExec = False,
    show_all: flags.ShowAll = False,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="Samples an item.", rich_help_panel=_AGENT)] = 1,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Samples side by side.", rich_help_panel=_AGENT)] = 4,
    trace_dir: Annotated[
        str, typer.Option(metavar="DIR", help="Traces are kept here, by suite and item.", rich_help_panel=_AGENT)
    ] = ".tracecheck/samples",
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the samples that are already there.", rich_help_panel=_AGENT)
    ] = False,
    offline: flags.Offline = False,
    cache_dir: flags.CacheDir = flags.MODEL_DEFAULTS.cache_dir,
    max_model_calls: flags.MaxModelCalls = flags.MODEL_DEFAULTS.max_calls,
    gate_jobs: flags.GateJobs = flags.MODEL_DEFAULTS.concurrency,
) -> None:
    """Check a suite of scenarios on recorded traces, or by running its agent.

    Example: tracecheck suite run traces/suite --samples 4 --allow-exec
    """
    from tracecheck.suites.evaluation import Evaluation, notes
    from tracecheck.suites.load import load_suite, select
    from tracecheck.suites.report import VERSION, SuiteReport
    from tracecheck.suites.sampling import Sampling

    outputs = Outputs.of(FORMAT_NAMES, output_format, output, reports, show_all)
    refuse_to_overwrite(outputs.files, traces=traces or [trace_dir], suite=folder)
    if traces and (samples > 1 or resume):
        complain(
            [Problem("--samples and --resume are for running the agent; every recorded run is a sample")], "warning"
        )
    try:
        suite = load_suite(folder, LoadOptions(allow_exec, offline=offline), runs_agent=not traces)
        items = select(suite.items, tags=tags or (), exclude_tags=exclude_tags or (), ids=ids or ())
        options = CheckOptions(input_format, models=ModelSettings(offline, cache_dir, max_model_calls, gate_jobs))
        evaluation = Evaluation(suite, items, options)
        try:
            if traces:
                evaluation.add_recorded(traces, FieldPath(item_key))
            else:
                _sample(suite, items, Sampling(samples, Path(trace_dir, suite.name), resume, jobs), evaluation, folder)
            report = evaluation.report(min_pass_rate)
        except BaseException:
            evaluation.abandon()
            raise
    except Exception as error:
        report = SuiteReport(version=VERSION, suite="", verdict="error", items=[], errors=notes(problems_of(error)))
    outputs.finish(render, report, ("pass", "fail", "error").index(report.verdict))


def _sample(suite: "Suite", items: "list[Item]", how: "Sampling", evaluation: "Evaluation", folder: str) -> None:
    from tracecheck.suites.sampling import take_samples

    if suite.agent is None:
        raise RuleFileError([Problem("give some traces, or an [agent] table in suite.toml", folder)])
    try:
        with progress_bar(how.samples * len(items), label="Sampling") as progress:
            for sample in take_samples(suite.agent, items, how, progress):
                evaluation.add_sample(sample)
    except OSError as error:
        raise RuleFileError([Problem(f"cannot keep the traces: {error.strerror}", str(how.folder))]) from None
