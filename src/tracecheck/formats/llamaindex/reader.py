"""A chat store holds a run for each key. An agent's output is a run of which only the calls and the answer show."""

from typing import Any

from tracecheck._util.fields import pointer_step
from tracecheck._util.values import dig, first
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.lists.reader import MessageReader
from tracecheck.formats.llamaindex import is_output, store_in
from tracecheck.formats.messages.content import output_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.shared.leftovers import account_quietly, spoken
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_OUTPUT_KEYS = KnownKeys("response tool_calls raw structured_response current_agent_name")
_ONLY_OUTPUT = "an agent's output holds only its calls and its answer"
_REMEDY = "Save the messages of its memory."
_EVENTS = "this is an event of a workflow; save `[m.model_dump(mode='json') for m in memory.get_all()]` instead"


class LlamaIndexReader(MessageReader):
    def read(self, at: Origin, record: Any) -> None:
        if type(record) is not dict or "role" in record:
            super().read(at, record)
        elif is_output(record) and not _asks_for_calls(record["response"]):
            self._end_loose_run()
            self._read_output(at, record)
        elif "current_agent_name" in record or "tool_kwargs" in record:
            raise MalformedError(_EVENTS)
        elif (store := store_in(record)) is not None:
            self._end_loose_run()
            self._read_store(at, record, store)
        else:
            super().read(at, record)

    def _read_store(self, at: Origin, record: dict[str, Any], store: dict[str, Any]) -> None:
        holders = [(at, record)]
        if "chat_store" in record:
            holders.append((at.inside("/chat_store"), record["chat_store"]))
        for key, messages in store.items():
            inner = holders[-1][0].inside(f"/store{pointer_step(key)}")
            conversation = Conversation(run := self.file.open_run(inner, key))
            conversation.read(inner.each("", messages))
            for holder_at, holder in holders:
                account_for_keys(run, holder_at, holder, ("chat_store", "store"), store)
            conversation.close(run)

    def _read_output(self, at: Origin, output: dict[str, Any]) -> None:
        run = self.file.open_run(at)
        run.lacks("user", _ONLY_OUTPUT, _REMEDY)
        if calls := output.get("tool_calls"):
            run.lacks("model_calls", _ONLY_OUTPUT, _REMEDY)
            for inner, call in at.each("/tool_calls", calls):
                _read_call(run, inner, call)
        answer = at.inside("/response")
        run.turn(answer, spoken(run, answer, output["response"]["blocks"], "assistant"), dig(output, "raw", "model"))
        account_quietly(run, at, output, _OUTPUT_KEYS)
        run.close()


def _asks_for_calls(response: dict[str, Any]) -> bool:
    has_blocks = any(block.get("block_type") == "tool_call" for block in response["blocks"])
    return has_blocks or bool(dig(response, "additional_kwargs", "tool_calls"))


def _read_call(run: Recorder, at: Origin, made: dict[str, Any]) -> None:
    """The output's own `model_dump` leaves the results out, but that of each call has them."""
    call = run.call(at, made["tool_name"], made.get("tool_kwargs"), made.get("tool_id"))
    if result := made.get("tool_output"):
        run.result(at, call, output_of(first(result, "blocks", "content")), False if result.get("is_error") else None)
    else:
        run.lacks("tool_outputs", _ONLY_OUTPUT, _REMEDY)
        run.result_without_outcome(at, call, None)
