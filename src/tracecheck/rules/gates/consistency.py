"""A gate that asks the same request again, and sees whether the answers agree (Wang et al. 2022)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from tracecheck._util.secrets import REDACTED
from tracecheck.llm.messages import NoReply, Prompt, Reply
from tracecheck.llm.replies import without_thinking
from tracecheck.rules.gates.answers import agreement
from tracecheck.rules.gates.base import Candidate, Outcome

if TYPE_CHECKING:
    from tracecheck.llm.client import Models


def consistency(
    candidate: Candidate, models: "Models", *, model: str, k: int, threshold: float, max_tokens: int, timeout: float
) -> Outcome:
    asked = [m["content"] for m in candidate.messages if m["role"] == "user" and isinstance(m["content"], str)]
    if not asked:
        return Outcome("abstain", "no_request", "the trace records no user message to ask again")
    if asked[-1] == REDACTED:
        return Outcome("abstain", "no_request", "the user's message holds a secret, so it cannot be asked again")
    messages = candidate.as_text_messages()
    if messages[-1].role == "assistant":  # a model would go on from it, or refuse it, instead of answering afresh
        messages = messages[:-1]
    prompts = [Prompt(model, candidate.system, messages, max_tokens, sample) for sample in range(1, k + 1)]
    results = models.ask_all(prompts, timeout)
    replies = [result for result in results if isinstance(result, Reply)]
    scores = [agreement(candidate.text, reply.text) for reply in replies if _flaw(reply) is None]
    enough = len(scores) >= 2 and len(scores) > k / 2
    outcome = _scored(scores, threshold, results) if enough else _too_few(len(scores), results)
    return outcome._replace(
        input_tokens=_total(reply.input_tokens for reply in replies),
        output_tokens=_total(reply.output_tokens for reply in replies),
    )


def _scored(scores: list[float], threshold: float, results: Sequence[Reply | NoReply]) -> Outcome:
    score = round(fmean(scores), 9)
    evidence = f"agreement by sample: {', '.join(f'{each:.2f}' for each in scores)}"
    if len(scores) < len(results):
        evidence += f"; left out: {_flaws(results)}"
    reason = f"{scores.count(1)} of {len(scores)} samples give the same answer"
    return Outcome("pass" if score >= threshold else "fail", reason, evidence, score)


def _too_few(usable: int, results: Sequence[Reply | NoReply]) -> Outcome:
    causes = {result.cause if isinstance(result, NoReply) else "reply" for result in results if _flaw(result)}
    evidence = f"{usable} of {len(results)} samples can be used: {_flaws(results)}"
    if causes <= {"cache_miss", "call_cap"}:
        return Outcome("abstain", min(causes), evidence)
    return Outcome("abstain", "timeout" if causes == {"timeout"} else "no_usable_samples", evidence, broke=True)


def _flaw(result: Reply | NoReply) -> str | None:
    if isinstance(result, NoReply):
        return result.detail or result.cause
    if result.truncated:
        return result.cut_off_advice
    return None if without_thinking(result.text) else "empty"


def _flaws(results: Sequence[Reply | NoReply]) -> str:
    counts = Counter(filter(None, map(_flaw, results)))
    return "; ".join(f"{flaw} ({count})" for flaw, count in sorted(counts.items()))


def _total(counts: Iterable[int | None]) -> int | None:
    """Unknown if any part is."""
    parts = list(counts)
    return sum(filter(None, parts)) if parts and None not in parts else None
