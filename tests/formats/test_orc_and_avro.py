"""What ORC and Avro have in common: whole tables in and out, splits, damage and memory."""

import json
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.orc
import pytest

from podreduce.inputs.detection import detect_format
from podreduce.model.errors import JobError
from podreduce.storage import Storage
from podreduce_operator.local.results import Results
from tests.formats.helpers import batch_of, chunks, values, write

pytestmark = pytest.mark.parametrize("format", ["orc", "avro"])
ROW = {
    "n": -(2**63),
    "x": 0.1,
    "ok": True,
    "text": "é\n",
    "bytes": b"\xff",
    "price": Decimal("-1.50"),
    "day": date(2026, 1, 2),
    "wall": datetime(1969, 12, 31, 23, 59, 58),
    "instant": datetime(2026, 1, 2, 3, 4, 5, 6, UTC),
    "items": [{"a": 1, "b": [None, "x"]}, None],
}
CODECS = {"orc": "none gzip snappy zstd lz4", "avro": "none gzip snappy zstd bzip2 xz"}


def save_table(path, format, table):
    """In many stripes or blocks."""
    if format == "orc":
        pa.orc.write_table(table, path, stripe_size=1, batch_size=100, compression="zlib")
        return
    kinds = {pa.int64(): "long", pa.int32(): "int", pa.string(): "string"}
    fields = [{"name": field.name, "type": ["null", kinds[field.type]]} for field in table.schema]
    with path.open("wb") as file:
        schema = {"type": "record", "name": "r", "fields": fields}
        fastavro.writer(file, schema, table.to_pylist(), "deflate", sync_interval=500)


def by_library(path, format):
    if format == "orc":
        return pa.orc.read_table(path).to_pylist()
    with path.open("rb") as file:
        return list(fastavro.reader(file))


def test_values_come_back_under_each_codec(tmp_path, format):
    rows = [ROW, dict.fromkeys(ROW)]
    for codec in CODECS[format].split():
        batch = batch_of([(None, row) for row in rows])
        (file,) = write(tmp_path / codec, [batch], format=format, compression=codec).values()
        assert values(file, format=format, where="n < 0") == by_library(file, format) == rows


def test_types_that_the_format_lacks_are_stored_as_others(tmp_path, format):
    columns = {
        "big": pa.array([2**64 - 1], pa.uint64()),
        "id": pa.array([uuid.UUID(int=1).bytes], pa.uuid()),
        "vector": pa.array([[1]], pa.list_(pa.uint8(), 1)),
        "named": pa.array([[("k", None)]], pa.map_(pa.string(), pa.null())),
    }
    later = pa.record_batch({"more": [1]})
    write(tmp_path / "out", [pa.record_batch(columns)], [later], format=format)
    assert values(tmp_path / "out", format=format)[0] == {
        "big": 2**64 - 1,
        "id": str(uuid.UUID(int=1)),
        "vector": [1],
        "named": {"k": None},
        "more": None,
    }


def test_what_it_cannot_hold_is_refused_by_name(tmp_path, format):
    unfit = {
        "orc": [{"at": time(1)}, {"at": [datetime(1969, 1, 1, 0, 0, 0, 5)]}],
        "avro": [{"a b": 1}, {"é": 1}, {"m": {"x": {"1st": 2}}}],
    }
    for number, row in enumerate([{"gap": timedelta(1)}, *unfit[format]]):
        with pytest.raises(JobError, match=r"column '(gap|at)'|named '(a b|é|1st)'"):
            write(tmp_path / str(number), [batch_of([(None, row)])], format=format)


def test_uneven_parts_get_one_schema(tmp_path, format):
    tasks = [{"n": None, "m": {}}], [{"n": 1, "m": {"a": None}}], [{"n": 2.5, "m": {"a": [1]}}]
    files = write(tmp_path / "o", *([batch_of([(None, r)])] for (r,) in tasks), format=format)
    assert [repr(by_library(file, format)) for file in files.values()] == [
        "[{'n': None, 'm': {'a': None}}]",
        "[{'n': 1.0, 'm': {'a': None}}]",
        "[{'n': 2.5, 'm': {'a': [1]}}]",
    ]
    (empty,) = write(tmp_path / "empty", [], format=format, columns=["a"]).values()
    assert by_library(empty, format) == values(empty, format=format) == []


def test_every_row_is_read_once_whatever_the_splits(tmp_path, format):
    table = pa.table({"n": range(1000), "s": [f"{n * n}" for n in range(1000)]})
    save_table(tmp_path / "000000_0", format, table)
    for size in (None, 17, 333, 2000):
        assert values(tmp_path, format=format, split_size=size) == table.to_pylist()
    assert detect_format(str(tmp_path), Storage()) == format
    shown = b"".join(Results(str(tmp_path)).content()).splitlines()
    assert list(map(json.loads, shown)) == table.to_pylist()
    with pytest.raises(JobError, match=f"set `format: {format}`"):
        values(tmp_path)


def test_schemas_that_differ_between_files(tmp_path, format):
    (tmp_path / "p=1").mkdir(), (tmp_path / "p=2").mkdir(), (tmp_path / "p=2/empty").touch()
    save_table(tmp_path / "p=1/a", format, pa.table({"n": pa.array([1], pa.int32())}))
    save_table(tmp_path / "p=2/a", format, pa.table({"s": ["x"], "n": [2**40]}))
    assert values(tmp_path, format=format, types={"p": "int"}) == [
        {"n": 1, "s": None, "p": 1},
        {"n": 2**40, "s": "x", "p": 2},
    ]
    assert values(tmp_path, format=format, columns=["s"]) == [{"s": None}, {"s": "x"}]
    assert values(tmp_path, format=format, columns=["p"]) == [{"p": "1"}, {"p": "2"}]


def test_a_file_that_is_cut_short_or_of_another_format_fails(tmp_path, format):
    save_table(path := tmp_path / "a", format, pa.table({"n": range(1000)}))
    whole = path.read_bytes()
    for data in (whole[:-1], whole[:-20], whole[: len(whole) // 2], whole[:30], b"a,b\n1,2\n"):
        path.write_bytes(data)
        for size in (None, 100):
            with pytest.raises(JobError, match="/a: it is damaged, or not"):
                values(path, format=format, split_size=size)


def test_batches_stay_small_when_rows_suddenly_grow(tmp_path, format):
    texts = ["a"] * 2000 + ["b" * 50_000] * 400
    save_table(tmp_path / "a", format, pa.table({"s": texts}))
    sizes = [chunk.batch().nbytes for chunk in chunks(tmp_path, format=format)]
    assert max(sizes) < 3 * 2**20 < sum(sizes)


def test_a_wide_table_comes_back_in_a_small_slot(tmp_path, format):
    table = pa.table({f"c{n}": [n, None] * 50 for n in range(400)})
    save_table(tmp_path / "a", format, table)
    read = chunks(tmp_path / "a", format=format, reading={"memory": 2**26})
    assert pa.Table.from_batches(chunk.batch() for chunk in read) == table
    if format == "orc":
        with pytest.raises(JobError, match=r"400 columns don't fit.*600"):
            write(tmp_path / "out", table.to_batches(), format=format)


def test_a_job_that_does_not_use_the_format_does_not_import_it(format):
    code = "import sys, podreduce.tasks.map, podreduce.tasks.plan; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyarrow.orc", "fastavro", "cramjam", f"podreduce.formats.{format}"} & {*loaded}
