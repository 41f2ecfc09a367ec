"""What the readers of this package share."""

from collections.abc import Container
from typing import Any

from tracecheck.trace.events import Call, MalformedError
from tracecheck.trace.run import Run
from tracecheck.trace.todos import TODO_TOOLS, todos_in

MOST_UNSHOWN_TURNS = 100_000
SUBAGENT_ELSEWHERE = "a subagent's steps are in another file, and are not part of this run"


def other_keys(record: dict[str, Any], body: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in body}


def dig(value: Any, *keys: str) -> Any:
    """An optional nested value; None if anything on the way is not an object."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def list_at(record: dict[str, Any], key: str) -> list[Any]:
    value = record[key]
    if type(value) is not list:
        raise MalformedError(f'"{key}" must be a list')
    return value


def answer(call: Call, line: int, pointer: str, output: Any, ok: bool | None) -> None:
    """Give a call its result, and take the to-do list from it if it wrote one."""
    run = call.run
    failures = run.failed_calls
    run.result(line, pointer, call, output, ok)
    if call.tool in TODO_TOOLS and run.failed_calls == failures and (todos := todos_in(call.args)) is not None:
        run.set_todos(call.line, call.pointer, todos)


def push_unshown_turns(run: Run, line: int, pointer: str, count: int, tokens: int | None) -> None:
    """Model calls of which only the number is recorded. `tokens` is 0 if another turn holds their usage."""
    if count > MOST_UNSHOWN_TURNS:
        raise MalformedError("the stated number of model calls is too large to be true")
    for _ in range(count):
        run.model(line, pointer, "", None, tokens, tokens)
