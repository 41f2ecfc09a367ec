"""What every judge's prompt needs: a fence around untrusted text, and the form of a grade."""

import hashlib
from typing import Any

REASON_LENGTH = 400


def fenced(label: str, text: str) -> str:
    """The text between two marker lines. They hold its digest, which no text can contain of itself."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
    marker = f"{label.upper()} {digest}"
    return f"<<<BEGIN_{marker}\n{text}\n>>>END_{marker}"


def grade_schema(score: dict[str, Any]) -> dict[str, Any]:
    """The reason comes first, so that the score can follow from it. Its bound stops a weak model that rambles."""
    return {
        "type": "object",
        "properties": {"reason": {"type": "string", "maxLength": REASON_LENGTH}, "score": score},
        "required": ["reason", "score"],
        "additionalProperties": False,
    }
