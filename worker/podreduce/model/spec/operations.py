"""The table operations that a step can have in place of a mapper and a reducer."""

from typing import Annotated, Literal

from pydantic import Field

from podreduce.model.base import Model, Name, Rule, Text

Columns = Annotated[tuple[Name, ...], Field(max_length=64)]
SomeColumns = Annotated[tuple[Name, ...], Field(min_length=1, max_length=64)]
JoinKind = Literal["inner", "left", "right", "full", "semi", "anti"]


class JoinSpec(Model):
    keys: SomeColumns
    """The columns to join on. A null matches nothing."""
    right_keys: SomeColumns | None = None
    """The right input's key columns, if their names differ."""
    how: JoinKind = "inner"
    """The join type. `semi` keeps the left rows that have a match, and `anti` those that don't."""
    suffix: Name | None = None
    """Appended to the name of a right column if the left input has a column of that name."""

    rules = (
        Rule(
            "rightKeys needs as many names as keys",
            "!has(self.rightKeys) || size(self.rightKeys) == size(self.keys)",
            lambda join: len(join.right_keys or join.keys) == len(join.keys),
        ),
    )


class AggregateSpec(Model):
    measures: tuple[Text, ...] = Field(default=(), max_length=256)
    """The aggregates to compute, such as `sum(price * quantity) as total`."""
    by: Columns = ()
    """The columns to group by. With none, the result is one row."""


class DistinctSpec(Model):
    by: Columns = ()
    """One row is kept for each value of these columns. By default whole rows are compared."""


class TopSpec(Model):
    count: int = Field(ge=1)
    """How many rows to keep."""
    order_by: Text
    """The sort order, as in SQL: `revenue desc, day`."""
    by: Columns = ()
    """Keep that many rows for each value of these columns."""


class ShuffleSpec(Model):
    seed: int = 0
    """The seed of the random order."""


class ReduceSpec(Model):
    function: Name
    """A function that takes a key and its rows, and yields rows. The key is a tuple if `by` has
    several columns."""
    by: SomeColumns
    """The columns to group by."""
    order_by: Text | None = None
    """The order of each key's rows, as in SQL."""
    types: dict[Name, Text] | None = Field(default=None, max_length=1024)
    """The types of the columns that the function yields, as in an input's `types`."""
