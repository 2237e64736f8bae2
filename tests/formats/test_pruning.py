from datetime import UTC, date, datetime
from math import nan

import pyarrow as pa
import pytest

from podreduce.formats.pruning import Bounds, exactly, may_match
from podreduce.sql.engine import set_up_engine

SCHEMA = pa.schema(
    {
        "n": pa.int32(),
        "x": pa.float64(),
        "s": pa.string(),
        "Day": pa.date32(),
        "at": pa.timestamp("us", "Asia/Tokyo"),
    }
)
TENS = {"n": Bounds(10, 19, has_nulls=False)}
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("where", "part", "expected"),
    [
        ("n = 19", TENS, True),
        ("n = 20 or 10 > n or n is null", TENS, False),
        ("n > 18.5 and unknown = 1", TENS, True),
        ("not (n >= 10 or unknown = 1)", TENS, False),
        ("n in (1, 2, 3000000000)", TENS, False),
        ("n not between 10 and 19.5", TENS, False),
        ("n not in (10, 19)", TENS, True),
        ("n % 2 = 7", TENS, True),
        ("n <> 1", {"n": Bounds(has_values=False)}, False),
        ("n = 1", {}, True),
        ("n = 1", {"n": Bounds(pa.scalar("10"), pa.scalar("9"))}, True),
        ("x > 5", {"x": Bounds(1.0, 2.0)}, True),
        ("x > 5", {"x": Bounds(1.0, 2.0, has_nans=False)}, False),
        ("x = 5", {"x": Bounds(1.0, 2.0)}, False),
        ("x < 5", {"x": Bounds(nan, nan)}, True),
        ("s = 'abc'", {"s": Bounds("ab", "ac")}, True),
        ("s >= 'b'", {"s": Bounds("ab", "ac")}, False),
        ("s = 5", {"s": Bounds("05", "1")}, True),
        ("s = 'AB' collate nocase", {"s": Bounds("ab", "ac")}, True),
        ("year(day) = 2025", {"Day": exactly(date(2026, 1, 1))}, False),
        ("s like '2026-%'", {"s": exactly("2026-01")}, True),
        ("s not like 'a%'", {"s": exactly(None)}, False),
        ("coalesce(s, 'a') = 'a'", {"s": exactly(None)}, True),
        ("s::int = 1", {"s": exactly("one")}, True),
        ("\"at\" > '2026-01-01 13:00:00+02'", {"at": Bounds(NOON, NOON)}, True),
        ("\"at\" > '2026-01-01 13:00:00'", {"at": Bounds(NOON, NOON)}, False),
    ],
)
def test_whether_a_part_may_match(where, part, expected):
    assert may_match(where, SCHEMA, [part, {}]) == [expected, True]


def test_the_clock_is_the_jobs():
    set_up_engine(0, NOON.timestamp())
    days = [{"Day": exactly(date(2025, 12, 31))}, {"Day": Bounds(None, date(2025, 12, 30))}]
    assert may_match("day >= current_date - 1", SCHEMA, days) == [True, False]
