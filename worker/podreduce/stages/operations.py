"""The operations on tables, as a pipeline or a manifest declares them. `tables/` runs them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from podreduce.model.spec.operations import JoinKind as JoinKind

ALL_COLUMNS = "*"


@dataclass(frozen=True)
class Where:
    condition: str


@dataclass(frozen=True)
class Select:
    names: tuple[str, ...] = ()
    """Columns that are kept as they are. `*` stands for all of them."""
    computed: tuple[tuple[str, str], ...] = ()
    """Names and their SQL. They follow the kept columns, or replace one that `*` kept."""
    dropped: tuple[str, ...] = ()
    """Columns that `*` leaves out."""


@dataclass(frozen=True)
class Map:
    function: Callable[..., Any]
    types: Mapping[str, str] | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class FlatMap:
    function: Callable[..., Any]
    types: Mapping[str, str] | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class Filter:
    function: Callable[..., Any]
    concurrency: int | None = None


@dataclass(frozen=True)
class MapBatches:
    function: Callable[..., Any]
    size: int | None = None
    types: Mapping[str, str] | None = None
    concurrency: int | None = None


RowOperation = Where | Select | Map | FlatMap | Filter | MapBatches


@dataclass(frozen=True)
class Chain:
    """Row-wise operations that run as one mapper, or behind a reducer."""

    operations: tuple[RowOperation, ...] = ()

    @property
    def is_sql(self) -> bool:
        return all(isinstance(each, Where | Select) for each in self.operations)

    @property
    def starts_in_python(self) -> bool:
        return any(not isinstance(first, Where | Select) for first in self.operations[:1])

    @property
    def starts_row_by_row(self) -> bool:
        return any(isinstance(first, Map | FlatMap | Filter) for first in self.operations[:1])


@dataclass(frozen=True)
class Join:
    """Its step has two inputs: the left side, and then the right."""

    on: tuple[tuple[str, str], ...]
    """Each key's column on the left and on the right."""
    how: JoinKind = "inner"
    suffix: str | None = None
    """Added to the names of the right side's columns that the left side has too."""


@dataclass(frozen=True)
class Distinct:
    columns: tuple[str, ...] = ()
    """With none, all columns."""


@dataclass(frozen=True)
class Sort:
    order_by: str


@dataclass(frozen=True)
class Top:
    count: int
    order_by: str
    by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shuffle:
    seed: int = 0


@dataclass(frozen=True)
class Reduce:
    function: Callable[..., Any]
    by: str | tuple[str, ...]
    """The function's key is a value for one name, and a tuple for a tuple of names."""
    order_by: str | None = None
    types: Mapping[str, str] | None = None


TableReducer = Join | Distinct | Sort | Top | Shuffle | Reduce
