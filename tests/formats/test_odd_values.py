"""Values that other tools write, and that Arrow or Python would silently turn into others."""

import json
import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.formats.jsonl.writer import encode_json_table
from podreduce.model.errors import JobError
from podreduce.records.types.lossless import to_python
from podreduce.records.types.rendering import json_text, json_texts, render, render_value
from tests.formats.helpers import chunks, values
from tests.stages.conftest import run_job  # noqa: F401

PASS_ON = "def mapper(_, row): yield None, row"


@pytest.fixture
def run(run_job):  # noqa: F811
    def run(path, code=None, format="parquet", output="jsonl", **fields):
        source = {"path": str(path), "format": format}
        return run_job(code, source=source, output={"format": output}, **fields)

    return run


def objects(finished):
    return list(map(json.loads, finished.lines))


@pytest.mark.parametrize("code", [None, PASS_ON])
def test_intervals_and_the_end_of_the_day_keep_their_values(tmp_path, run, code):
    path = tmp_path / "in.parquet"
    duckdb.sql(
        "select interval '1 month 2 days 3 seconds' as i, [{'n': 1, 'i': i}, null] as inner_i,"
        " t::time as t from (values ('24:00:00'), ('00:00:00'), (null)) as times(t)"
    ).write_parquet(str(path))
    interval = {"months": 1, "days": 2, "milliseconds": 3000}
    assert objects(run(path, code)) == [
        {"i": interval, "inner_i": [{"n": 1, "i": interval}, None], "t": t}
        for t in ("24:00:00", "00:00:00", None)
    ]
    (part,) = run(path, code, output="parquet").output.glob("part-*")
    assert pq.read_table(part)["t"].cast(pa.int64()).to_pylist() == [86_400 * 10**6, 0, None]


def test_an_enum_is_text(tmp_path):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"suit": ["hearts", None]}), path, store_schema=False)
    # No Python library writes ENUM. These are the column's converted and logical type.
    string, enum = b"suit\x25\x00\x4c\x1c", b"suit\x25\x08\x4c\x4c"
    path.write_bytes(path.read_bytes().replace(string, enum))
    assert pq.read_schema(path).types == [pa.binary()]
    assert values(path, format="parquet") == [{"suit": "hearts"}, {"suit": None}]


@pytest.mark.parametrize(("kind", "cell"), [("float32", "1e50"), ("float", "-1e400")])
def test_a_number_too_large_for_its_float_is_a_bad_record(save, kind, cell):
    bad = []
    path = save(f"n\n1.5\n{cell}\ninf\n")
    rows = values(path, format="csv", types={"n": kind}, reject=bad.append)
    assert rows == [{"n": 1.5}, {"n": float("inf")}]
    assert [(record.data.decode(), "too large" in record.error) for record in bad] == [(cell, True)]


def test_files_that_databricks_removed_or_never_committed_are_left_out(save, tmp_path):
    for name in ("old-tid-1-a", "new-tid-2-a", "retry-tid-2-b", "dead-tid-3-a", "own-tid-4-a"):
        save(name, f"t/dt=1/{name}")
    for number in (1, 2, 3):
        save("", f"t/dt=1/_started_{number}")
    save('{"added": ["old-tid-1-a"], "removed": []}', "t/dt=1/_committed_1")
    save('{"added": ["new-tid-2-a"], "removed": ["old-tid-1-a"]}', "t/dt=1/_committed_2")
    for path in (tmp_path / "t", f"{tmp_path}/t/*/*"):
        assert values(path) == ["new-tid-2-a", "own-tid-4-a"]
    save("", "t/dt=1/_committed_3")
    with pytest.raises(JobError, match="_committed_3: it is not a complete Databricks commit"):
        values(tmp_path / "t")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_batches_of_json_lines_are_the_same_whatever_the_splits(save, ending):
    rows = [{"v": 2.5 if n % 17 == 0 else n, "pad": "x" * (n % 7) ** 3} for n in range(100)]
    path = save("".join(json.dumps(row) + ending for row in rows))
    whole, *others = (
        [chunk.batch() for chunk in chunks(path, format="jsonl", chunk_bytes=128, split_size=size)]
        for size in (None, 37, 128, 500)
    )
    assert [row for batch in whole for row in batch.to_pylist()] == rows
    assert others == [whole] * 3


def test_a_map_with_a_repeated_key_is_a_bad_record(tmp_path, run):
    path = tmp_path / "in.parquet"
    maps = pa.array([[("a", 1), ("a", 2)], [("b", 3)]], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"m": maps}), path)
    assert objects(run(path, PASS_ON, maxBadRecords=1)) == [{"m": {"b": 3}}]
    with pytest.raises(JobError, match=r"offset 0: .* column 'm' .*same key twice"):
        run(path, PASS_ON)


def test_a_maps_struct_keys_keep_their_field_names(tmp_path, run):
    path, kind = tmp_path / "in.parquet", pa.map_(pa.struct({"a": pa.int32()}), pa.int64())
    pq.write_table(pa.table({"m": pa.array([[({"a": 1}, 2)]], kind)}), path)
    (part,) = run(path, PASS_ON, output="parquet").output.glob("part-*")
    assert pq.read_table(part).to_pylist() == [{"m": [({"a": 1}, 2)]}]


@pytest.fixture
def drifted(tmp_path):
    (folder := tmp_path / "drifted").mkdir()
    for name, value in (("a", 7), ("b", "7")):
        pq.write_table(pa.table({"k": [name], "v": [value]}), folder / f"{name}.parquet")
    return folder


def test_files_may_disagree_on_a_column_that_the_mapper_leaves_alone(drifted, run):
    finished = run(drifted, "def mapper(_, row): yield row['k'], len(row)", output="text")
    assert finished.lines == ["a\t2", "b\t2"]


@pytest.mark.parametrize(
    "use",
    [
        "row",
        "row['v']",
        "row.get('v') == 7",
        "f'{row}'",
        "int(row['v'])",
        "isinstance(row['v'], str)",
    ],
)
def test_any_use_of_such_a_column_names_both_files(drifted, run, use):
    with pytest.raises(JobError, match=r"b\.parquet: its column 'v' .* of .*a\.parquet"):
        run(drifted, f"def mapper(_, row): yield None, {use}", maxBadRecords=5)


def test_a_line_of_too_many_objects_is_refused_with_the_memory_that_it_needs(save):
    many, small_slot = "{}," * 800_000, {"memory": 128 * 2**20, "for_records": True}
    with pytest.raises(JobError, match=r"offset 3: .* needs `workers.slotMemory` of 32\d"):
        values(save(f'{{}}\n{{"v": [{many} 1]}}'), format="jsonl", reading=small_slot)
    text = {"a\\": '"' + many}
    assert values(save(json.dumps(text)), format="jsonl", reading=small_slot) == [text]


def test_a_map_reaches_a_batch_reducer_as_a_map(tmp_path, run):
    path, kind = tmp_path / "in.parquet", pa.map_(pa.string(), pa.int8())
    maps = pa.array([{"a": 1}, {"b": 2}, {}, None], kind)
    pq.write_table(pa.table({"m": maps}), path, row_group_size=1)
    code = """
        import podreduce
        def mapper(_, row): yield 1, row
        @podreduce.batch
        def reducer(rows): return {"type": [str(rows["m"].type)] * len(rows), "m": rows["m"]}
    """
    for size in (None, 50):
        assert objects(run(path, code, splitSize=size)) == [
            {"type": "map<string, int64>", "m": m} for m in ({"a": 1}, {"b": 2}, {}, None)
        ]


def test_pairs_do_not_take_the_types_of_input_columns_named_key_and_value(tmp_path, run):
    path, schema = tmp_path / "in.parquet", pa.schema({"key": pa.int8(), "value": pa.float32()})
    pq.write_table(pa.table([[1], [2]], schema), path)
    for pair, types in (("5, 2.0", [pa.int64(), pa.float64()]), ("None, row", schema.types)):
        finished = run(path, f"def mapper(_, row): yield {pair}", output="parquet")
        assert pq.read_table(finished.output / "part-00000.parquet").schema.types == types


@pytest.mark.parametrize("output", ["csv", "parquet"])
def test_a_record_too_large_to_write_is_refused_with_the_memory_that_it_needs(run_job, output):  # noqa: F811
    code = "def mapper(*_): yield 1, 'x' * 2**23"
    with pytest.raises(JobError, match=r"a record of 8.* MiB .*slotMemory` of 1\d\d"):
        run_job(code, output={"format": output}, slot_memory=112 * 2**20)


MOMENT = datetime(2026, 3, 29, 1, 30)
SPELLED = [
    *(MOMENT, MOMENT.replace(microsecond=10), datetime.min, datetime.max, MOMENT.date()),
    *(MOMENT.replace(tzinfo=zone) for zone in (UTC, ZoneInfo("Europe/Paris"))),
    *(MOMENT.time(), timedelta(-1, 5), Decimal("-0.50"), Decimal("1e-9"), b"\xff", False, 'a"'),
    *([], [1.5, None], [[MOMENT]], {"a": [{"b": b""}]}),
]


@pytest.mark.parametrize("value", SPELLED, ids=repr)
def test_a_column_is_spelled_as_its_values_are(value):
    column = pa.array([None, value, None, value])[1:]
    assert to_python(column) == [value, None, value]
    assert render(column).to_pylist() == list(map(render_value, [value, None, value]))
    lines = bytes(encode_json_table(pa.record_batch({"v": column}))).splitlines()
    assert lines == [json_text({"v": own}) for own in (value, None, value)]


def test_many_values_are_spelled_in_json_as_each_is_alone():
    texts = ["".join(map(chr, range(300))) + "\u2028\U0001f600", "", None, True]
    floats = [1e16, 1e-5, 0.1, -0.0, 5e-324]
    for odd in [None, "\ud83d", math.nan, 2**70, True, b"a", {1: 2}, {True: 2}, {}]:
        for own in (texts, floats, [1, -(2**80), None], *([value, None] for value in SPELLED)):
            rows = [{"100%": value, "é\n": {"b": [value], "c": value}} for value in own * 8]
            rows += [{"100%": odd, "é\n": odd}] * (odd is not None) + [{"other": odd}] * 8
            assert json_texts(rows) == list(map(json_text, rows))
