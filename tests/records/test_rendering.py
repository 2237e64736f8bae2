"""Whole columns are spelled exactly as their values are, one at a time."""

import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from podreduce.formats.jsonl.writer import encode_json_table
from podreduce.records.types.lossless import from_python, to_python
from podreduce.records.types.rendering import json_text, render, render_value


def timestamps():
    for unit, digits in {"s": 10, "ms": 13, "us": 16, "ns": 18}.items():
        draw = random.Random(unit).randrange
        ticks = [draw(-(10**digits), 10**digits) // 10**n * 10**n for n in [*range(10)] * 5]
        for zone in (None, "UTC", "Europe/Paris", "+05:30"):
            yield pa.array([0, None, -1, 1, *ticks], pa.timestamp(unit, zone))
        yield pa.array([0, 2**63 - 1, -(2**63)], pa.timestamp(unit))
    yield pa.array([0, -62_135_596_800, 253_402_300_799], pa.timestamp("s", "UTC"))


COLUMNS = [
    *timestamps(),
    pa.array([True, None, False, True]),
    pa.array(["a", None, "é", ""]),
    pa.array([None, None, None]),
    pa.array(["a", None, None, "b"]).dictionary_encode(),
    from_python([(1, "a"), None, (2, "b")]),
    from_python([{1, 2}, None, "mixed", 3]),
    pa.array([date.min, None, date.min, date.max]),
    pa.array([Decimal(1), None, Decimal("-0.05"), Decimal(0)]),
    pa.array([[9], [], [1.5, None], [float("inf")]]),
    pa.array([["z"], ['"'], None, ["a", None]]),
    pa.array([[0, 0], [1, 2], [3, None]], pa.list_(pa.float32(), 2)),
    pa.array([{"a": 0}, None, {"a": 1, "é\n": [{"day": date.min}]}, {"é\n": []}]),
]


@pytest.mark.parametrize("whole", COLUMNS, ids=lambda column: str(column.type))
def test_a_column_is_written_as_its_values_are(whole):
    for column in (whole, whole[1:], whole[:0]):
        values = to_python(column)
        assert render(column).to_pylist() == list(map(render_value, values))
        lines = b"".join(json_text({"x": value}) + b"\n" for value in values)
        assert bytes(encode_json_table(pa.record_batch({"x": column}))) == lines


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "+05:30"])
def test_timestamps_become_the_datetimes_that_arrow_gives(zone):
    twice_on_the_clock = 1_698_541_200_000
    column = pa.array([-1, twice_on_the_clock, 4 * 10**12], pa.timestamp("ms", zone))
    assert repr(to_python(column)) == repr(column.to_pylist())
