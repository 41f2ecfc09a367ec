"""What goes to a model, and what comes back."""

from typing import Any, Literal, NamedTuple


class PromptMessage(NamedTuple):
    role: Literal["user", "assistant"]
    text: str


class Prompt(NamedTuple):
    """`model` is "provider/name". `sample` tells apart the replies to one prompt that must be independent."""

    model: str
    system: str | None
    messages: tuple[PromptMessage, ...]
    max_tokens: int
    sample: int = 1
    # None leaves it to the model. It is a wish: a model that refuses the parameter is asked without it.
    temperature: float | None = None
    # A JSON Schema for the reply. It is a wish too, so the prompt's text must also say what is wanted.
    schema: dict[str, Any] | None = None


class Reply(NamedTuple):
    """A cached reply has the token counts of the call that made it, so that a rerun's report is the same."""

    text: str
    input_tokens: int | None
    output_tokens: int | None
    truncated: bool = False

    @property
    def cut_off_advice(self) -> str:
        after = f" after {self.output_tokens:,} tokens" if self.output_tokens else ""
        return f"cut off{after}; raise max_tokens, or the server's context size"


class NoReply(NamedTuple):
    """`detail` is fit to show: it holds no key, no URL and no text of the prompt."""

    cause: Literal["error", "timeout", "refusal", "cache_miss", "call_cap"]
    detail: str
