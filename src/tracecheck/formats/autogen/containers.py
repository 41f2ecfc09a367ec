"""The records that hold AutoGen's messages in another place than a list of them: responses and saved state."""

from typing import Any

from tracecheck._util.fields import pointer_step
from tracecheck._util.values import dig, other_keys
from tracecheck.formats.autogen.chats import read_chat_result
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.steps.reader import StepReader
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys

_RESPONSE_KEYS = KnownKeys("chat_message inner_messages")
_TEAM_KEYS = KnownKeys("type version agent_states team_id")


class AutoGenReader(StepReader):
    def read(self, at: Origin, record: Any) -> None:
        if type(record) is not dict or "source" in record:
            super().read(at, record)
        elif "chat_message" in record:
            inner = at.each("/inner_messages", record.get("inner_messages") or [])
            self.read_list([*inner, (at.inside("/chat_message"), record["chat_message"])])
            self.file.account(at, record, _RESPONSE_KEYS)
        elif "inner_team_state" in record:
            self.read(at.inside("/inner_team_state"), record["inner_team_state"])
            if self._open is not None:
                account_for_keys(self._open.run, at, record, ("inner_team_state",), record["inner_team_state"])
        elif "agent_states" in record:
            self._read_team(at, record)
        elif type(record.get("chat_history")) is list:
            self.finish()
            read_chat_result(self.file, at, record)
        else:
            super().read(at, record)

    def _read_team(self, at: Origin, team: dict[str, Any]) -> None:
        """Its manager keeps what every member said and did. Each member's own context repeats a part of that."""
        states = team["agent_states"]
        name = next((name for name, state in states.items() if dig(state, "message_thread")), None)
        if name is None:
            raise MalformedError("this team's state holds no messages; save the result of its run")
        pointer = f"/agent_states{pointer_step(name)}/message_thread"
        team_run = self.read_list(at.each(pointer, states[name]["message_thread"]), other_keys(team, ("agent_states",)))
        if team_run is not None:
            team_run.run.account(at, team, _TEAM_KEYS)
            if states[name].get("type") == "MagenticOneOrchestratorState":
                for aspect in ("tool_calls", "model_calls"):
                    team_run.run.lacks(aspect, "Magentic-One keeps only a part of its messages", "Save the result.")
