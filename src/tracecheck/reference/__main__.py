"""Writes the generated parts of the docs again: python -m tracecheck.reference docs"""

import sys
from pathlib import Path

from tracecheck.reference import formats, markdown, schema


def generated(docs: Path) -> dict[Path, str]:
    return {
        docs / "rules.md": markdown.render(),
        docs / "rules.schema.json": schema.render(),
        docs / "formats.md": formats.with_current_table((docs / "formats.md").read_text("utf-8")),
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for path, text in generated(Path(sys.argv[1])).items():
        path.write_text(text, "utf-8", newline="\n")
