"""Text that an editor or a harness wraps in tags, and puts into the user's message."""

from tracecheck._util.patterns import lazy_pattern

_WRAPPER = lazy_pattern(r"<(ide_\w{1,40}|system-reminder)>")


def split_context(text: str) -> tuple[str, str]:
    """That text, and the rest."""
    context, typed = [], []
    at = 0
    while opening := _WRAPPER.search(text, at):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            if not opening.start():  # it was cut short
                return text, ""
            break
        typed.append(text[at : opening.start()])
        at = end + len(closing)
        context.append(text[opening.start() : at])
    if not context:
        return "", text
    return "\n".join(context), "".join([*typed, text[at:]]).strip()
