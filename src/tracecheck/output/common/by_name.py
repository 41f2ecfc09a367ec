"""Finds the module of an output format by the name that `--format` gives it."""

from importlib import import_module

from tracecheck.output.common.page import Layout


def render_in(package: str, name: str, report: object, layout: Layout) -> str:
    """A module is imported only when its format is asked for. Only a table has a layout."""
    module = import_module(f"{package}.{'json_format' if name == 'json' else name}")
    text: str = module.render(report, layout) if name == "table" else module.render(report)
    return text
