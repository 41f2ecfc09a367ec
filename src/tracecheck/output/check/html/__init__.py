"""The report as one page that needs no network, and can be read with scripts turned off."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from tracecheck.output.check.html import entries, runs, summary
from tracecheck.output.check.html.markup import Markup, tag
from tracecheck.output.check.wording import verdict_sentence
from tracecheck.report.report import CheckReport

_SCRIPTS = ("search.js", "timeline.js", "list.js")


def render(report: CheckReport) -> str:
    style, script = _source("report.css"), _source(*_SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"tracecheck {report.verdict.upper()}: {verdict_sentence(report)}"),
        tag("link", rel="icon", href="data:,"),  # or the browser asks the server for one
        tag("style", style),
    )
    listed = entries.entries_of(report)
    # The runs may take tens of megabytes, which each enclosing tag would copy.
    opening = f'<!doctype html>\n<html lang="en">{head}<body><main>{summary.render(report, listed)}'
    return "".join([opening, *runs.pieces(report, listed), f"</main>{tag('script', script)}</body></html>\n"])


def _source(*names: str) -> Markup:
    return Markup("".join(files(__name__).joinpath(name).read_text("utf-8") for name in names))


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
