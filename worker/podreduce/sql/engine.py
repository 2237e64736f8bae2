"""DuckDB inside a slot: one thread, a share of the slot's memory, and no way out of the process.

It is loaded on first use, which takes 60 ms and 40 MiB.
"""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from podreduce.model.quantity import MIB

ENGINE_OVERHEAD = 96 * MIB
"""The library itself, and what a query over one buffer of rows takes."""
_LEAST_MEMORY = 64 * MIB
_NOT_FOR_USERS = re.compile(r"\s*(\n\nLINE|\tCandidate|Use TRY|[^.\n]*\bSET \w).*", re.DOTALL)
"""Our own query, lists of overloads, and advice on settings that are locked."""


class QueryError(Exception):
    """DuckDB refused a query, or one of its values."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def are_distinct_in_sql(names: Collection[str]) -> bool:
    """DuckDB ignores the case of names, even in quotes."""
    return len({name.lower() for name in names}) == len(names)


class Engine:
    def __init__(self, memory: int = 0, scratch: Path | None = None) -> None:
        """Past `memory`, it spills to `scratch`."""
        self._settings: dict[str, Any] = {
            "threads": 1,
            "memory_limit": f"{max(memory, _LEAST_MEMORY)}B",
            "temp_directory": str(scratch / "duckdb") if scratch else "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }

    @cached_property
    def _connection(self) -> Any:
        import duckdb

        connection = duckdb.connect(config=self._settings)
        connection.execute(
            "set TimeZone = 'UTC'; set enable_progress_bar = false;"
            "set enable_external_access = false; set lock_configuration = true"
        )
        return connection

    def query(self, sql: str, **tables: pa.Table | pa.RecordBatch) -> pa.RecordBatch:
        """The whole result, so keep it small. Raises QueryError."""
        import duckdb

        try:
            for name, table in tables.items():
                self._connection.register(name, _ArrowStream(table))
            result = self._connection.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            raise QueryError(_NOT_FOR_USERS.sub("", str(error))) from None
        finally:
            for name in tables:
                self._connection.unregister(name)
        return pa.record_batch([c.combine_chunks() for c in result.columns], result.schema.names)


class _ArrowStream:
    """DuckDB would read a pyarrow table through pyarrow's datasets, and on their threads."""

    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__
