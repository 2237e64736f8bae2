"""DuckDB inside a slot: one thread, a share of the slot's memory, and no way out of the process.

It is loaded on first use, which takes 60 ms and 40 MiB. Every query runs on a block of rows that
fits in memory, so it never has to spill.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from podreduce.model.quantity import MIB

ENGINE_OVERHEAD = 96 * MIB
"""The library itself, and what a query over one buffer of rows takes."""
_LEAST_MEMORY = 64 * MIB
_STREAMED_ROWS = 2**17
_CLOCKS = {
    "now": "timestamptz",
    "get_current_timestamp": "timestamptz",
    "transaction_timestamp": "timestamptz",
    "current_localtimestamp": "timestamp",
    "current_date": "date",
    "today": "date",
}
_NOT_FOR_USERS = re.compile(r"\s*(\n\nLINE|\tCandidate|Use TRY|[^.\n]*\bSET \w).*", re.DOTALL)
"""Our own query, lists of overloads, and advice on settings that are locked."""


class QueryError(Exception):
    """DuckDB refused a query, or one of its values."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def are_distinct_in_sql(names: Collection[str]) -> bool:
    """DuckDB ignores the case of names, even in quotes."""
    return len({name.lower() for name in names}) == len(names)


Table: TypeAlias = pa.Table | pa.RecordBatch


class Engine:
    def __init__(self, memory: int = 0, now: float | None = None) -> None:
        """`now` is the time that `now()` and its kin give, in seconds since 1970. Without it
        they have their types, but fail."""
        self.memory, self.now = memory, now

    @cached_property
    def _connection(self) -> Any:
        import duckdb

        connection = duckdb.connect(
            config={
                "threads": 1,
                "memory_limit": f"{max(self.memory, _LEAST_MEMORY)}B",
                "temp_directory": "",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                # DuckDB can't see the sizes of streams, so a join hashes its right side.
                "disabled_optimizers": "join_order,build_side_probe_side",
            }
        )
        now = f"to_timestamp({self.now!r})" if self.now else "error('the job has not started')"
        clocks = (
            f"create macro {quoted(name)}() as {now}::{kind};" for name, kind in _CLOCKS.items()
        )
        connection.execute(
            f"set global TimeZone = 'UTC'; {''.join(clocks)}"
            "set enable_external_access = false; set lock_configuration = true"
        )
        return connection

    def query(self, sql: str, **tables: Table) -> pa.RecordBatch:
        """The whole result, so keep it small. Raises QueryError."""
        with self._relation(sql, tables) as relation:
            result = relation.to_arrow_table()
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in result.columns]
        return pa.record_batch(columns, result.schema.names)

    def stream(self, sql: str, **tables: Table) -> Iterator[pa.RecordBatch]:
        """A result of any size. Other queries may run between its batches."""
        with self._relation(sql, tables) as relation:
            yield from relation.to_arrow_reader(_STREAMED_ROWS)

    @contextmanager
    def _relation(self, sql: str, tables: dict[str, Table]) -> Iterator[Any]:
        import duckdb

        try:
            with self._connection.cursor() as cursor:
                for name, table in tables.items():
                    cursor.register(name, _ArrowStream(table))
                yield cursor.sql(sql)
        except duckdb.Error as error:
            raise QueryError(_NOT_FOR_USERS.sub("", str(error))) from None


_engines: dict[int, Engine] = {}
"""By process, since a forked child can't use its parent's, or safely close it."""


def shared_engine() -> Engine:
    return _engines.setdefault(os.getpid(), Engine())


def set_up_engine(slot_memory: int, now: float) -> None:
    """The tasks of one job share a connection."""
    memory = slot_memory // 2
    if (shared_engine().memory, shared_engine().now) != (memory, now):
        _engines[os.getpid()] = Engine(memory, now)


class _ArrowStream:
    """DuckDB would read a pyarrow table through pyarrow's datasets, and on their threads."""

    def __init__(self, table: Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__
