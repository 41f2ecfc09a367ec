"""`[input.map]`: how the records of a home-made log become events."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck.predicates.keys import FieldKey, Table
from tracecheck.predicates.where import Where, WhereKey


def _field_or_test(value: Any, as_test: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, bool):
        return value
    return FieldPath(value) if isinstance(value, str) else as_test(value)


if TYPE_CHECKING:
    OutcomeKey = bool | FieldPath | Where
else:
    OutcomeKey = Annotated[WhereKey, WrapValidator(_field_or_test, json_schema_input_type=bool | str | dict[str, Any])]


class Part(Table):
    where: WhereKey = Field(description="Which records these are.")


class MessagePart(Part):
    text: FieldKey


class EndPart(Part):
    input_tokens: FieldKey | None = None
    output_tokens: FieldKey | None = None


class ModelPart(EndPart):
    text: FieldKey | None = None
    model: FieldKey | None = None


class ResultPart(Part):
    id: FieldKey | None = None
    output: FieldKey | None = None
    ok: OutcomeKey | None = Field(default=None, description="A boolean field, a test like `where`, or `true`.")
    error: FieldKey | None = Field(default=None, description="A field that is not empty when the call failed.")

    @property
    def has_outcome(self) -> bool:
        return self.output is not None or self.ok is not None or self.error is not None


class CallPart(ResultPart):
    each: FieldKey | None = Field(default=None, description="A list of calls, to which the other fields are relative.")
    tool: FieldKey
    args: FieldKey | None = None


class MapTable(Table):
    """Which records of a home-made log are which events, and where their fields are."""

    run: FieldKey | None = Field(default=None, description="The field that names a record's run.")
    events: FieldKey | None = Field(default=None, description="The list of events, where a record is a whole run.")
    system: MessagePart | None = None
    user: MessagePart | None = None
    model: ModelPart | None = None
    call: CallPart | None = None
    result: ResultPart | None = None
    end: EndPart | None = None

    @model_validator(mode="after")
    def _shows_something(self) -> Self:
        if self.call is None and self.model is None:
            raise ValueError("needs a call table or a model table")
        if self.call is not None and self.result is None and not self.call.has_outcome:
            raise ValueError("needs a result table, or ok, error or output on the call; ok = true assumes success")
        return self

    def parts_for(self, record: Any) -> Iterator[tuple[str, Part]]:
        for name in ("system", "user", "model", "call", "result", "end"):
            part: Part | None = getattr(self, name)
            if part is not None and part.where.holds(record) is True:
                yield name, part

    def recognises(self, record: Any) -> bool:
        events = [record] if self.events is None else self.events.get(record)
        return type(events) is list and any(any(self.parts_for(event)) for event in events)


def value_at(field: FieldPath | None, record: Any) -> Any:
    value = None if field is None else field.get(record)
    return None if value is MISSING else value
