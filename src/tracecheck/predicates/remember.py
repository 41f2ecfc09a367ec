"""The `[remember.NAME]` table of a rule file."""

from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from tracecheck.predicates.keys import ExpressionKey, ItemExpressionKey
from tracecheck.predicates.selector import Selector, SelectorKeys


class RememberKeys(SelectorKeys):
    """When a selected call succeeds, `NAME[key]` becomes its `result`. A call sees only results that came before it."""

    key: ItemExpressionKey = Field(description="An expression for the key.")
    each: ExpressionKey | None = Field(
        default=None, description="An expression for a list. Each `item` of it is then stored under its own key."
    )
    value: ItemExpressionKey | None = Field(
        default=None, description="An expression for what to store, in place of the result or the item."
    )

    @model_validator(mode="after")
    def _has_items_if_used(self) -> Self:
        if self.each is None and any("item" in one.names for one in (self.key, self.value) if one):
            raise ValueError("item needs each, which says what list it is from")
        if self.each is not None and "item" not in self.key.names:
            raise ValueError("with each, the key must use item")
        self.selector  # noqa: B018  so that a mistake in it shows at load
        return self

    @cached_property
    def selector(self) -> Selector:
        return Selector(self)

    @property
    def names(self) -> set[str]:
        conditions = (one.keys.if_ for one in self.selector.with_inner())
        return {name for one in (self.key, self.each, self.value, *conditions) if one for name in one.names}
