"""Every Python value is written as itself, as null, or not at all."""

import enum
import json
from array import array
from collections import Counter, deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from podreduce.records.shape import Shape
from podreduce.records.types.lossless import to_python
from tests.formats.helpers import batch_of, values, write

FORMATS = ["text", "csv", "jsonl", "parquet"]
ID = UUID(int=7)


@dataclass
class Point:
    x: int
    tags: set


class Colour(enum.Enum):
    RED = 1


class Level(enum.IntEnum):
    HIGH = 3


class Money:
    def __str__(self):
        return "5 EUR"


class Opaque:
    pass


def one_column(root, cells, format="parquet", *, apart=False, **options):
    batches = [batch_of([(None, {"n": n, "a": cell})]) for n, cell in enumerate(cells)]
    together = [batch_of([(None, {"n": n, "a": cell}) for n, cell in enumerate(cells)])]
    return write(root, *([[b] for b in batches] if apart else [together]), format=format, **options)


@pytest.mark.parametrize(
    ("value", "in_json", "in_parquet"),
    [
        (pd.NA, None, None),
        (pd.NaT, None, None),
        (np.datetime64("NaT", "s"), None, None),
        (np.datetime64("2026-01-02"), "2026-01-02", date(2026, 1, 2)),
        (np.datetime64("2026-01-02T03", "ns"), "2026-01-02T03:00:00", datetime(2026, 1, 2, 3)),
        (np.timedelta64(90 * 10**9, "ns"), "0:01:30", timedelta(seconds=90)),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]], [[0, 1], [2, 3]]),
        (np.array(["2026-01-02"], "M8[D]"), ["2026-01-02"], [date(2026, 1, 2)]),
        (pd.Series(range(100)), [*range(100)], [*range(100)]),
        (pd.Series([1, None], dtype="Int64"), [1, None], [1, None]),
        (pa.array(range(100)), [*range(100)], [*range(100)]),
        (pa.scalar(5), 5, 5),
        (np.ma.array([1, 2], mask=[0, 1]), [1, None], [1, None]),
        (array("i", [1, 2]), [1, 2], [1, 2]),
        (deque([1]), [1], [1]),
        (Counter("aab"), {"a": 2, "b": 1}, {"a": 2, "b": 1}),
        (Point(1, {"b", "a"}), {"x": 1, "tags": ["a", "b"]}, {"x": 1, "tags": ["a", "b"]}),
        ({date(2026, 1, 2): 1}, {"2026-01-02": 1}, {date(2026, 1, 2): 1}),
        ({}, {}, {}),
        (Level.HIGH, 3, 3),
        (Colour.RED, "Colour.RED", "Colour.RED"),
        (PurePosixPath("a/b"), "a/b", "a/b"),
        (ID, str(ID), ID),
        (2**64 - 1, 2**64 - 1, Decimal(2**64 - 1)),
        (Decimal("0E-8"), "0.00000000", Decimal("0E-8")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_table_of_values(tmp_path, value, in_json, in_parquet):
    (file,) = one_column(tmp_path / "jsonl", [value], "jsonl").values()
    assert json.loads(file.read_text())["a"] == in_json
    one_column(tmp_path / "parquet", [value])
    assert values(tmp_path / "parquet", format="parquet")[0]["a"] == in_parquet


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: [{"deep": value}]])
@pytest.mark.parametrize(
    "value", [Opaque(), map(str, [1]), pd.DataFrame({"a": range(99)}), pa.table({"a": [1]})]
)
def test_an_address_or_a_preview_is_never_written(out, format, wrap, value):
    with pytest.raises(JobError, match=f"a value of type {type(value).__name__} can't be written"):
        write(out, [batch_of([("k", wrap(value))])], format=format)


def test_only_text_takes_a_class_that_prints_itself(tmp_path):
    batches = [batch_of([("k", Money()), ("k", [Money()]), ("k", Point(1, {2}))])]
    (file,) = write(tmp_path / "text", batches).values()
    assert file.read_text() == 'k\t5 EUR\nk\t["5 EUR"]\nk\tPoint(x=1, tags={2})\n'
    for format in FORMATS[1:]:
        with pytest.raises(JobError, match="in column 'value', a value of type Money"):
            write(tmp_path / format, batches, format=format)
    write(tmp_path / "declared", batches, format="parquet", types={"value": "string"})
    assert values(tmp_path / "declared", format="parquet")[0]["value"] == "5 EUR"


def test_a_dataclass_hides_no_preview_or_address_in_text(tmp_path):
    (file,) = write(tmp_path / "a", [batch_of([(None, Point(1, np.arange(2000)))])]).values()
    assert json.loads(file.read_text()) == {"x": 1, "tags": [*range(2000)]}
    with pytest.raises(JobError, match="a value of type Opaque"):
        write(tmp_path / "b", [batch_of([(None, Point(1, [Opaque()]))])])


def test_csv_is_always_utf_8(tmp_path):
    (file,) = write(tmp_path / "good", [batch_of([("k", "é".encode())])], format="csv").values()
    assert file.read_text() == "key,value\nk,é\n"
    with pytest.raises(JobError, match="column 'value' holds bytes that are not UTF-8"):
        write(tmp_path / "bad", [batch_of([("k", b"\xff")])], format="csv")


@pytest.mark.parametrize("apart", [False, True])
def test_nanoseconds_and_far_years_survive_python(tmp_path, apart):
    columns = {
        "2026-01-01T01:00:00.000000001+01:00": pa.array(
            [1767225600 * 10**9 + 1, 0, None], pa.timestamp("ns", "Europe/Paris")
        ),
        "1969-12-31T23:59:59.999999999": pa.array([-1, 1000], pa.timestamp("ns")),
        "00:00:00.000000005": pa.array([5, 0], pa.time64("ns")),
        "0:01:30.000000002": pa.array([90 * 10**9 + 2, 0], pa.duration("ns")),
        "infinity": pa.array([2**31 - 1, 0], pa.date32()),
        "33658-09-27T01:46:40.000": pa.array([10**15, 0], pa.timestamp("ms")),
    }
    for number, (spelled, column) in enumerate(columns.items()):
        shape, cells = Shape(True, input_types={"a": column.type}), to_python(column)
        one_column(tmp_path / f"{number}", cells, apart=apart, shape=shape)
        assert pq.read_table(tmp_path / f"{number}")["a"].combine_chunks().equals(column)
        first, *_ = one_column(tmp_path / f"{number}.json", cells[:1], "jsonl").values()
        assert json.loads(first.read_text())["a"] == spelled


VECTOR, TAGS = pa.list_(pa.float32(), 2), pa.map_(pa.string(), pa.int16())
MONEY = pa.decimal128(12, 2)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("given", "cells", "written"),
    [
        (pa.int32(), [1, None], pa.int32()),
        (pa.int32(), [1, 2**31], pa.int64()),
        (pa.int32(), ["a"], pa.string()),
        (pa.uint64(), [1, 2**63], pa.uint64()),
        (pa.uint64(), [-1, 2**63], pa.decimal128(38, 0)),
        (pa.float32(), [0.5, float("inf")], pa.float32()),
        (pa.float32(), [0.5, 0.1], pa.float64()),
        (pa.float32(), [0.5, 1], pa.float64()),
        (pa.float64(), [None, None], pa.float64()),
        (pa.string(), [None, date(2026, 1, 1)], pa.date32()),
        (pa.list_(pa.string()), [[], [None], [1]], pa.list_(pa.int64())),
        (pa.list_(pa.int8()), [[], None, [None]], None),
        (pa.struct({"x": pa.string()}), [{"x": None}, {"x": 1}], pa.struct({"x": pa.int64()})),
        (pa.struct({"x": pa.int8()}), [{"x": None}], None),
        (TAGS, [{}, {"a": None}], None),
        (TAGS, [{}, {"a": "b"}], pa.map_(pa.string(), pa.string())),
        (MONEY, [Decimal("1.5"), Decimal("2.25")], MONEY),
        (MONEY, [Decimal("1.5"), Decimal("10000000000.5")], pa.decimal128(38, 2)),
        (MONEY, [Decimal("1.5"), Decimal("0.125")], pa.decimal128(38, 3)),
        (VECTOR, [[0.5, 1.0], [2.0, 3.0]], VECTOR),
        (VECTOR, [[0.5, 1.0], [2.0]], pa.large_list(pa.float32())),
        (TAGS, [{"a": 1}, {}, None, {"b": 2, "a": None}], TAGS),
        (pa.map_(pa.string(), pa.uuid()), [{}, {"a": ID}], None),
        (TAGS, [{"a": 1}, {"b": 0.5}], pa.map_(pa.string(), pa.float64())),
        (pa.timestamp("ms", "Asia/Tokyo"), [datetime(2026, 1, 1, tzinfo=UTC)], None),
    ],
    ids=str,
)
def test_a_column_keeps_its_inputs_type_wherever_its_values_fit(out, given, cells, written, apart):
    files = one_column(out, cells, apart=apart, shape=Shape(True, input_types={"a": given}))
    assert {
        pq.read_schema(file).field("a").type == (written or given) for file in files.values()
    } == {True}
    assert [row["a"] for row in values(out, format="parquet")] == cells


def test_declared_lists_maps_and_structs(out):
    types = {"m": "map<string, list<int16>>", "s": "struct<a b:decimal(4,1), c:date>"}
    rows = [{"m": {"x": [1, None]}, "s": {"c": "2026-01-02"}}, {"m": {}, "s": (1.5,)}, {}]
    write(out, [batch_of([(None, row) for row in rows])], format="parquet", types=types)
    assert pq.read_table(out).schema.field("m").type.item_type == pa.list_(pa.int16())
    assert values(out, format="parquet") == [
        {"m": {"x": [1, None]}, "s": {"a b": None, "c": date(2026, 1, 2)}},
        {"m": {}, "s": {"a b": Decimal("1.5"), "c": None}},
        {"m": None, "s": None},
    ]


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        ("list<int>", [1.5], "column 'a' can't be converted"),
        ("list<int>", 1, "column 'a' can't be converted.*it holds 1"),
        ("struct<x:int>", {"x": 1, "y": 2}, "a field 'y', not in its type"),
        ("map<string,int>", {None: 2}, "can't have the key None"),
        ("map<int,int>", {"1": 1, "01": 2}, "the same key twice"),
        ("list<float32>", [1e300], "a number is too large"),
        ("list<integer>", [1], "'integer' is unknown"),
        ("map<int>", {}, "expected ',', but found '>'"),
        ("list<int>>", [1], "expected 'the end'"),
    ],
)
def test_what_a_nested_type_cannot_hold_is_refused(out, kind, cell, message):
    with pytest.raises(JobError, match=message):
        one_column(out, [cell], types={"a": kind})


@pytest.mark.parametrize("tasks", [1, 3])
def test_fields_that_are_really_a_maps_keys_are_refused_until_it_is_declared(tmp_path, tasks):
    records = [(None, {"scores": {f"user{n}": 1}}) for n in range(2100)]
    batches = [[batch_of(records[start::tasks])] for start in range(tasks)]
    with pytest.raises(JobError, match=r"column 'scores' have over 2,000.*map<K,V>"):
        write(tmp_path / "struct", *batches, format="parquet")
    write(tmp_path / "map", *batches, format="parquet", types={"scores": "map<string,int>"})
    assert pq.read_table(tmp_path / "map").num_rows == len(records)


@pytest.mark.parametrize("format", ["text", "jsonl"])
def test_a_huge_record_is_written_as_a_small_one_is(tmp_path, format):
    text = 'é"\\\t' * 300_000
    records = [(None, text), (("k", None), (text, 1.5))]
    (file,) = write(tmp_path / "out", [batch_of([one]) for one in records], format=format).values()
    wanted = [text, f"k\t\t{text}\t1.5"]
    if format == "jsonl":
        fields = {"key_0": "k", "key_1": None, "value_0": text, "value_1": 1.5}
        wanted = [json.dumps(r, ensure_ascii=False) for r in ({"key": None, "value": text}, fields)]
    assert file.read_text().splitlines() == wanted
