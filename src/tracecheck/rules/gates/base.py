"""What a gate looks at, and what it says."""

from typing import Any, Literal, NamedTuple

from tracecheck._util.values import compact
from tracecheck.llm.messages import PromptMessage


class Candidate(NamedTuple):
    """The text to check, and the request that it answers.

    A message is {"role": "user" | "assistant", "content": ...}, where the content is text or a list of
    `tool_use` and `tool_result` blocks. Secrets are already hidden in a candidate that goes to a model.
    """

    text: str
    model: str | None
    system: str | None
    messages: list[dict[str, Any]]

    def as_text_messages(self) -> tuple[PromptMessage, ...]:
        """The request for a model that has no tools: calls and results are spelt out, and roles alternate."""
        turns: list[tuple[Any, list[str]]] = []
        for message in self.messages:
            content = message["content"]
            if not turns or turns[-1][0] != message["role"]:
                turns.append((message["role"], []))
            turns[-1][1].extend([content] if isinstance(content, str) else map(_spelt_out, content))
        return tuple(PromptMessage(role, "\n\n".join(texts)) for role, texts in turns)


def _spelt_out(block: dict[str, Any]) -> str:
    if block["type"] == "tool_use":
        return f"[called the tool {block['name']} with {compact(block['input'])}]"
    return f"[the tool {'failed with' if block['is_error'] else 'returned'}: {block['content']}]"


class Outcome(NamedTuple):
    """`reason` and `evidence` are raw text: the engine redacts and shortens them."""

    verdict: Literal["pass", "fail", "abstain"]
    reason: str | None = None
    evidence: str | None = None
    score: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The gate itself broke: it crashed, timed out or gave nonsense. One that keeps breaking is stopped.
    broke: bool = False
