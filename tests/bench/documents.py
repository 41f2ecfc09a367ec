"""One large pretty-printed document, made of copies of a sample's run."""

import json
from pathlib import Path

import data
from measure import json_report, megabytes, once, summary, tracecheck, verdict, write_rules

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"


def simulation(first, number):
    return {**first, "trial": number}


def trace(first, number):
    return json.loads(json.dumps(first).replace(first["traceID"], f"{number + 1:032x}"))


def write_document(path, sample, key, copy, size):
    document = json.loads((SAMPLES / sample).read_text())
    first = document[key][0]
    count = max(1, round(size * 1e6 / len(json.dumps({key: [first]}, indent=2))))
    with path.open("w") as file:
        json.dump({**document, key: [copy(first, number) for number in range(count)]}, file, indent=2)
    return path


def documents(folder, options):
    """The seven base rules on one pretty-printed JSON object. One measurement each."""
    rules, report = write_rules(folder / "seven.toml", data.SEVEN_RULES), folder / "report.json"
    yield "document", "MB", "runs", "CPU s", "peak MB", "target", "met"
    for name, *shape in (
        ("tau2 results", "tau2.json", "simulations", simulation),
        ("Jaeger export", "otel-genai.vercel-jaeger.json", "data", trace),
    ):
        document = write_document(folder / "trace.json", *shape, 200 * options.scale)
        cost = once(tracecheck(rules, document, *json_report(report)))
        figures = f"{summary(report)['runs']:,}", f"{cost.cpu:.2f}", f"{cost.peak_mb:.0f}"
        yield name, megabytes(document), *figures, "under 150 MB", verdict(cost.peak_mb < 150)
