"""A table's columns and values don't depend on which records share a batch, a file or a task."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from tests.formats.helpers import batch_of, values, write

NINE_EAST = timezone(timedelta(hours=9))
SCALARS = (
    (1, 2.5),
    ("a", ""),
    (Decimal("1.5"), Decimal("20.25"), 3),
    (datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=NINE_EAST)),
    (date(2026, 1, 1), datetime(2026, 1, 1), True, 1, "a"),
)


def maker(chance, depth):
    """Gives a function that makes values of one random shape, with gaps."""
    shape = chance.choice([dict, tuple, list, None] if depth else [None])
    inner = [maker(chance, depth - 1) for _ in range(3)] if shape else chance.choice(SCALARS)

    def make():
        count = chance.choice([None, 0, 1, 2, 2, 2, 3])
        if count is None:
            return None
        if shape is dict:
            return {"zya"[n]: inner[n]() for n in chance.sample(range(3), count)}
        if shape is tuple:
            return tuple(item() for item in inner[:count])
        return [inner[0]() for _ in range(count)] if shape else chance.choice(inner)

    return make


def outcome(root, tasks, **options):
    """The columns and the rows, or None if they are refused."""
    try:
        files = write(root, *tasks, **options).values()
    except JobError:
        return None
    if options["format"] == "csv":
        (columns,) = {file.read_text().partition("\n")[0] for file in files}
    else:
        (columns,) = {pq.read_schema(file) for file in files}
    return columns, sorted(map(repr, values(root, format=options["format"])))


@pytest.mark.parametrize(
    "options",
    [{"format": "csv"}, {"format": "parquet"}, {"format": "parquet", "partitionBy": ["key"]}],
    ids=["csv", "parquet", "partitioned"],
)
def test_any_grouping_of_records_gives_the_same_table(tmp_path, options):
    written = 0
    for seed in range(40):
        make = maker(random.Random(seed), depth=3)
        records = [(key, make()) for key in "aab"]
        singles = [batch_of([record]) for record in reversed(records)]
        together = outcome(tmp_path / f"{seed}-together", [[batch_of(records)]], **options)
        apart = outcome(tmp_path / f"{seed}-apart", [[one] for one in singles], **options)
        in_turn = outcome(tmp_path / f"{seed}-in-turn", [singles], memory=4, **options)
        assert together == apart == in_turn, records
        written += together is not None
    assert written > 20


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ([{"b": 1, "a": 2}, None, {"b": 3, "a": 4}], "key,b,a"),
        ([{"b": 1, "a": 2}, {"a": 3, "b": 4}], "key,a,b"),
        ([{"n10": 1}, {"n9": 2}], "key,n9,n10"),
    ],
)
def test_fields_keep_their_order_if_all_records_agree_on_it(out, rows, header):
    files = write(out, *([batch_of([("k", row)])] for row in rows), format="csv")
    assert {file.read_text().partition("\n")[0] for file in files.values()} == {header}


def test_a_shorter_tuple_inside_a_column_ends_in_nulls(out):
    write(out, [batch_of([(None, {"t": t}) for t in [("a", 1), ("b",), ()]])], format="parquet")
    assert [row["t"] for row in values(out, format="parquet")] == [
        ("a", 1),
        ("b", None),
        (None, None),
    ]
