"""DuckDB inside a slot: one thread, a share of the slot's memory, and no way out of the process.

It is loaded on first use, which takes 60 ms and 40 MiB. Queries on a block of rows share one
database. A `Statement` gets one of its own, which may read that statement's files, and spill.
"""

import os
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from podreduce.model.quantity import MIB

ENGINE_OVERHEAD = 96 * MIB
"""The library itself, and what a query over one buffer of rows takes."""
_LEAST_MEMORY = 64 * MIB
_STREAMED_ROWS = 2**17
STATEMENT_ROWS = 2**14
ROW_NUMBER_COLUMNS = ("file_index", "file_row_number")
"""DuckDB adds them to those of a Parquet file."""
_JOINS_AS_WRITTEN = "join_order,build_side_probe_side"
_PROGRESS_SECONDS = 0.5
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


class NotInSqlError(Exception):
    """DuckDB can't be relied on to give the same result, so the work is done without it."""


@dataclass
class Statement:
    sql: str = ""
    before: list[str] = field(default_factory=list)
    """The statements that define what it refers to."""
    streams: dict[str, pa.RecordBatchReader] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    batch_rows: int = STATEMENT_ROWS
    slots: int = 1
    """It has the cores and the memory of that many."""
    knows_sizes: bool = True
    """Of all of its inputs. Otherwise it joins in the order given, and hashes each right side."""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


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
        # DuckDB can't see the sizes of streams, so a join hashes its right side.
        return self._connect(disabled_optimizers=_JOINS_AS_WRITTEN)

    def _connect(self, files: Sequence[Path] = (), **settings: Any) -> Any:
        import duckdb

        connection = duckdb.connect(
            config={
                "threads": 1,
                "memory_limit": f"{max(self.memory, _LEAST_MEMORY)}B",
                "temp_directory": "",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                **settings,
            }
        )
        connection.execute(
            f"set global TimeZone = 'UTC'; {self._clocks()}"
            f"set allowed_paths = [{', '.join(literal(str(path)) for path in files)}];"
            "set enable_progress_bar_print = false; set enable_progress_bar = true;"
            "set enable_external_access = false; set lock_configuration = true"
        )
        return connection

    def _clocks(self) -> str:
        now = f"to_timestamp({self.now!r})" if self.now else "error('the job has not started')"
        macros = (f"{quoted(name)}() as {now}::{kind}" for name, kind in _CLOCKS.items())
        return "".join(f"create or replace macro {macro};" for macro in macros)

    def set_clock(self, now: float | None) -> None:
        self.now = now
        if "_connection" in vars(self):
            self._connection.execute(self._clocks())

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
    def run(
        self, statement: Statement, scratch: Path, on_progress: Callable[[float], None]
    ) -> Iterator[pa.RecordBatchReader]:
        """Gives the result. Raises QueryError."""
        settings: dict[str, Any] = {
            "temp_directory": str(scratch / "query"),
            "disabled_optimizers": "" if statement.knows_sizes else _JOINS_AS_WRITTEN,
            "threads": statement.slots,
            "memory_limit": f"{max(self.memory, _LEAST_MEMORY) * statement.slots}B",
            "async_threads": 0,
            "enable_external_file_cache": False,
        }
        with _own_errors(), self._connect(statement.files, **settings) as connection:
            for name, stream in statement.streams.items():
                connection.register(name, _ArrowStream(stream))
            with _watching(connection, on_progress):
                connection.execute(";".join(statement.before))
                yield connection.sql(statement.sql).to_arrow_reader(statement.batch_rows)

    @contextmanager
    def _relation(self, sql: str, tables: dict[str, Table]) -> Iterator[Any]:
        with _own_errors(), self._connection.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, _ArrowStream(table))
            yield cursor.sql(sql)


@contextmanager
def _own_errors() -> Iterator[None]:
    """While Arrow reads a result, DuckDB's errors come as OSError."""
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise QueryError(_NOT_FOR_USERS.sub("", str(error))) from None


@contextmanager
def _watching(connection: Any, on_progress: Callable[[float], None]) -> Iterator[None]:
    """A query may run for minutes before it gives a row."""
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(_PROGRESS_SECONDS):
            on_progress(max(connection.query_progress(), 0) / 100)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()


_engines: dict[int, Engine] = {}
"""By process, since a forked child can't use its parent's, or safely close it."""


def shared_engine() -> Engine:
    return _engines.setdefault(os.getpid(), Engine())


def set_up_engine(slot_memory: int, now: float | None) -> None:
    """The tasks of one job share a connection."""
    memory = slot_memory // 2
    if shared_engine().memory != memory:
        _engines[os.getpid()] = Engine(memory, now)
    elif shared_engine().now != now:
        shared_engine().set_clock(now)


class _ArrowStream:
    """DuckDB would read a pyarrow table through pyarrow's datasets, and on their threads."""

    def __init__(self, table: Table | pa.RecordBatchReader) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__
