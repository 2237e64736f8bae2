"""The table operations that a step can have in place of a mapper and a reducer."""

from typing import Annotated, Literal

from pydantic import Field

from podreduce.model.base import Model, Name, Rule, Text

Columns = Annotated[tuple[Name, ...], Field(max_length=64)]
SomeColumns = Annotated[tuple[Name, ...], Field(min_length=1, max_length=64)]
JoinKind = Literal["inner", "left", "right", "full", "semi", "anti"]


class JoinSpec(Model):
    keys: SomeColumns
    """The columns that have to be equal. A null matches nothing."""
    right_keys: SomeColumns | None = None
    """Their names on the right, if those differ."""
    how: JoinKind = "inner"
    """`semi` and `anti` give the left's rows that have a match, or that have none."""
    suffix: Name | None = None
    """Added to the names of the right's other columns that the left has too."""

    rules = (
        Rule(
            "rightKeys needs as many names as keys",
            "!has(self.rightKeys) || size(self.rightKeys) == size(self.keys)",
            lambda join: len(join.right_keys or join.keys) == len(join.keys),
        ),
    )


class AggregateSpec(Model):
    measures: tuple[Text, ...] = Field(default=(), max_length=256)
    """Such as `sum(price * quantity) as total`."""
    by: Columns = ()
    """The columns to group by. With none, the result is one row."""


class DistinctSpec(Model):
    by: Columns = ()
    """One whole row is kept for each value of these columns. By default, of all columns."""


class TopSpec(Model):
    count: int = Field(ge=1)
    """How many rows to keep."""
    order_by: Text
    """As in SQL: `revenue desc, day`."""
    by: Columns = ()
    """Keeps that many for each value of these columns."""


class ShuffleSpec(Model):
    seed: int = 0
    """Another seed gives another order."""


class ReduceSpec(Model):
    function: Name
    """Takes a key and its rows, and yields rows. The key is a tuple if `by` has several names."""
    by: SomeColumns
    """The columns to group by."""
    order_by: Text | None = None
    """The order of each key's rows, as in SQL."""
    types: dict[Name, Text] | None = Field(default=None, max_length=1024)
    """The types of the columns that the function gives, as in an input's `types`."""
