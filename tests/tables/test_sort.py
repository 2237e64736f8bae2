"""Every kind of column sorts as it does in DuckDB, and comes back as it was."""

import math
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce import read, testing

LIMITS = [2**63 - 1, -(2**63), 0, -1]
COLUMNS = [
    pa.array([127, -128, 0, -1], pa.int8()),
    pa.array(LIMITS),
    pa.array([2**64 - 1, 2**63, 0, 1], pa.uint64()),
    pa.array([math.nan, -math.inf, -0.0, 0.0, 1.5, -1.5, math.inf]),
    pa.array(map(Decimal, ["-9999999999999999.99", "0.01", "-0.01"]), pa.decimal128(18, 2)),
    pa.array(map(Decimal, ["1e30", "-1e30", "1"]), pa.decimal128(38, 2)),
    pa.array([date(1, 1, 1), date(9999, 1, 1), date(1970, 1, 1)]),
    pa.array([10**18, -1, 0, 1], pa.timestamp("ns")),
    pa.array(["", "a", "a\0", "shared prefix 2", "shared prefix 1", "é"]),
    pa.array([True, False]),
    pa.array([[1], [], [1, 0]]),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
@pytest.mark.parametrize("order", ["x, n desc", "x DESC NULLS FIRST, n"])
def test_a_column_sorts_as_in_sql(dataset, tune, column, order):
    values = pa.concat_arrays([column, pa.nulls(1, column.type)] * 6)
    table = pa.table({"x": values, "n": range(len(values))})
    wanted = duckdb.from_arrow(table).order(order).to_arrow_table()["n"]
    tune(reducers=5)
    found = testing.collect(dataset(table).sort(order)).combine_chunks()
    assert found["n"].equals(wanted)
    assert found["x"].type == column.type
    assert found["x"].to_string(window=99) == table["x"].take(wanted).to_string(window=99)


def test_files_with_different_dictionaries_are_read_together(tmp_path):
    """Together they have more entries than their indices can count."""
    names = [f"{letter}{n:02}" for letter in "ab" for n in range(100)]
    for start in (0, 100):
        column = pa.array(names[start : start + 100]).cast(pa.dictionary(pa.int8(), pa.string()))
        pq.write_table(pa.table({"x": column, "n": range(100)}), tmp_path / f"{start}.parquet")
    given = read(tmp_path)
    renamed = given.select(y="x", z="n + 1").select(x="y")
    for rows in (given.sort("x, n + 1"), renamed, given.map_batches(lambda b: b, size=150)):
        assert testing.collect(rows)["x"].to_pylist() == names
