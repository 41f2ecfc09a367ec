"""How these formats are told from one record."""

from tracecheck.readers.base import Format

FORMATS: dict[str, Format] = {}
