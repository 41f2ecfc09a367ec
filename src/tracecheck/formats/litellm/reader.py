"""Each entry is a request with its response. Its `trace_id` is its own, so only the messages tell whose it is."""

from typing import Any

from tracecheck._util.values import decoded, dig, first
from tracecheck.formats.base import Reader
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.lists.exchanges import Exchange, ExchangeReader
from tracecheck.formats.lists.shapes import Section, history_key, is_response
from tracecheck.formats.shared.each import read_each
from tracecheck.inputs.documents import Record
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys, sightings

_CONVERSATIONS = ("completion", "responses", "messages", "generate_content", "pass_through")
_META_KEYS = ("id", "request_id", "trace_id", "end_user", "user", "model_group", "request_tags", "metadata")
_PARAMETERS = ("tools", "system", "instructions", "previous_response_id")
_READ_KEYS = ("messages", "response", "proxy_server_request", "model_parameters", "model_map_information")
# A callback's other arguments: copies of the request and of the response, and settings.
_CALLBACK_KEYS = KnownKeys(
    "standard_logging_object messages input additional_args original_response complete_streaming_response"
    " async_complete_streaming_response litellm_params optional_params agentic_loop_params tools response_headers"
    " response_cost_failure_debug_information"
)
_PAGE_KEYS = KnownKeys("data")
_REDACTED = "redacted-by-litellm"
_NO_MESSAGES = (
    "this request was logged without its messages; leave turn_off_message_logging off, "
    "and for spend logs set store_prompts_in_spend_logs"
)
_TEXTS: tuple[Aspect, ...] = ("user", "model_text", "tool_calls", "tool_outputs")
_CUT = "litellm_truncated"


class LiteLLMReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._exchanges = ExchangeReader(file)

    def read(self, at: Origin, record: Any) -> None:
        if "standard_logging_object" in record:
            self._read_entry(at.inside("/standard_logging_object"), record["standard_logging_object"])
            self.file.account(at, record, _CALLBACK_KEYS)
        elif type(record.get("data")) is list:  # a page of spend logs, which has the newest first
            read_each(self.file, sorted(at.each("/data", record["data"]), key=_start_time), self._read_entry)
            self.file.account(at, record, _PAGE_KEYS)
        else:
            self._read_entry(at, record)

    def flush(self) -> None:
        self._exchanges.flush()

    def finish(self) -> None:
        self._exchanges.close()

    def _read_entry(self, at: Origin, entry: dict[str, Any]) -> None:
        kind, has_failed = entry["call_type"], entry.get("status") == "failure"
        request, body = _request_in(entry), decoded(entry.get("response"))
        if not any(word in kind for word in _CONVERSATIONS) and not (has_failed and request):
            self._pass_over(at, kind, entry)
            return
        if request is None and has_failed:
            self.file.skip("a request that was refused")
            return
        if request is None or dig(request[1], "messages", 0, "content") == _REDACTED:
            raise MalformedError(_NO_MESSAGES)
        if type(body) is str and body and not has_failed:
            body = {"role": "assistant", "content": body}
        response = None if has_failed or not is_response(body) else ("/response", _with_usage(body, entry))
        meta = {key: entry[key] for key in _META_KEYS if entry.get(key)} | {"model": entry.get("model")}
        cost = first(entry, "response_cost", "spend")
        is_free = entry.get("cache_hit") in (True, "True")  # otherwise 0 means that the price is not known
        exchange = Exchange(at, meta, request, history_key(request[1]) or "messages", response)
        exchange.sent, exchange.answered = entry["startTime"], entry.get("endTime")
        exchange.cost = 0 if is_free else cost or None
        growing = self._exchanges.read(exchange)
        account_for_keys(growing.run, at, entry, _READ_KEYS, [entry.get("messages"), body])
        if has_failed:
            growing.conversation.cut_short = True
            growing.run.aside(at, "an error", entry.get("error_str"))
        elif response is None:
            for aspect in ("model_calls", "model_text", "tool_calls"):
                growing.run.lacks(aspect, "a response was not logged in a form that is known", at=at)
        if _CUT in str(decoded(entry.get("proxy_server_request")) or "") or (response and _CUT in str(body)):
            for aspect in _TEXTS:
                growing.run.lacks(aspect, "LiteLLM cut long texts short", "Raise MAX_STRING_LENGTH_PROMPT_IN_DB.", at)

    def _pass_over(self, at: Origin, kind: str, entry: dict[str, Any]) -> None:
        """The input of any request, such as one for an embedding, is logged as a user's message."""
        content = [entry.get(key) for key in ("messages", "proxy_server_request", "response")]
        if "tool" in kind:  # one that the proxy ran, for a conversation that it does not name
            self.file.unread(at, kind, {"type": "tool_call", "call": entry.get("metadata")})
        elif set(sightings(content)) - {"a user's message"}:
            self.file.unread(at, kind, content)
        else:
            self.file.skip(kind or "a request that was refused")


def _start_time(placed: Record) -> str:
    return str(dig(placed[1], "startTime"))


def _request_in(entry: dict[str, Any]) -> Section | None:
    """The standard payload has the messages beside the other parameters. A spend log has the proxy's request."""
    if messages := decoded(entry.get("messages")):
        given = entry.get("model_parameters") or {}
        request = {key: given.get(key) for key in _PARAMETERS} | {"model": entry.get("model")}
        return "", request | {"messages": messages}
    sent = decoded(entry.get("proxy_server_request"))
    for pointer, body in (("/proxy_server_request", sent), ("/proxy_server_request/body", dig(sent, "body"))):
        if type(body) is dict and history_key(body):
            return pointer, dict(body)
    return None


def _with_usage(body: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    if body.get("usage") or not entry.get("prompt_tokens"):
        return body
    return {**body, "usage": {key: entry.get(key) for key in ("prompt_tokens", "completion_tokens")}}
