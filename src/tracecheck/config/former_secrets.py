"""What the secrets pack once took for a secret. Saved baselines and fingerprints have such text redacted."""

from collections.abc import Iterable

from tracecheck._util.regex import Regex

_BY_RULE = {
    # A password on any named host, including those that are reserved for examples.
    "no-url-credentials": r"[a-z0-9]://[A-Za-z0-9._~%+-]*:"
    r"(?:[A-Za-z._~!+=-]*[A-Za-z][._~!+=%-]*[0-9]|[A-Za-z._~!+=-]*[0-9][0-9._~!+=%-]*[A-Za-z])[A-Za-z0-9._~!$&*+=%^-]*"
    r"@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2}",
}


def former_patterns(rule_ids: Iterable[str]) -> list[Regex]:
    return [Regex(_BY_RULE[rule_id]) for rule_id in rule_ids if rule_id in _BY_RULE]
