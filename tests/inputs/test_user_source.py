import io
import runpy
import threading
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

import podreduce
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.custom import ReaderSource
from podreduce.inputs.source import plan_splits
from podreduce.model.errors import JobError
from podreduce.model.spec.inputs import InputSpec
from podreduce.stages.functions.collector import snapshot
from podreduce.storage import Storage
from podreduce.testing import collect, run_job

EXAMPLE = Path(__file__).parents[2] / "examples/warc/warc.py"


class Prices(podreduce.Source):
    def schema(self):
        return {"key": "int32", "value": "decimal(5,2)"}

    def splits(self):
        return [podreduce.Split("dicts", size=10, hosts=["node-1"], version="7"), "arrow"]

    def read(self, split):
        if split == "arrow":
            yield pa.table({"value": [3], "key": [3]})
            return
        row = {}
        for change in ({"key": 1}, {"key": 2, "value": self.path}):
            row.update(change)
            yield row


class Untyped(Prices):
    def schema(self):
        return None


class Lines(podreduce.Source):
    def read(self, file):
        with self.open(file) as stream:
            yield from ({"line": line.decode()} for line in stream)


def splits_of(reader, path, **fields):
    source = ReaderSource(reader, InputSpec(path=str(path), **fields), 0, Storage(), dict)
    return plan_splits([source], None, slots=1, job_slots=1)


def test_dicts_and_batches_get_the_declared_schema():
    table = collect(podreduce.read("2.5", reader=Prices).where("key > 0").sort("key"))
    assert table.schema == pa.schema({"key": pa.int32(), "value": pa.decimal128(5, 2)})
    assert table["value"].to_pylist() == [None, Decimal("2.50"), Decimal(3)]


def test_without_a_schema_types_follow_the_data():
    table = collect(podreduce.read("x", reader=Untyped).aggregate(total="sum(key)"))
    assert table.to_pylist() == [{"total": 6}]


def test_a_row_that_does_not_fit_is_a_bad_record():
    rows = podreduce.read("many", reader=Prices)
    with pytest.raises(JobError, match="column 'value' can't be converted to decimal"):
        collect(rows)
    assert sorted(collect(rows, max_bad_records=1)["key"].to_pylist()) == [1, 3]


def test_splits_carry_what_the_source_states():
    stated, bare = splits_of(Prices, "1")
    assert (stated.size, stated.version, stated.replicas[0].host) == (10, "7", "node-1")
    assert (bare.size, bare.version, bare.replicas) == (0, None, ())


def test_a_files_version_changes_with_the_file(save, tmp_path):
    save("a\n", "one"), save("a\n", "left.out")
    (before,) = splits_of(Lines, tmp_path, exclude=["*.out"])
    save("ab\n", "one")
    (after,) = splits_of(Lines, tmp_path, exclude=["*.out"])
    assert (before.size, after.size) == (2, 3) and before.version != after.version


def test_the_warc_example(tmp_path, monkeypatch):
    (tmp_path / "crawl").mkdir()
    for number, hosts in enumerate(["aab", "b"]):
        with (tmp_path / f"crawl/{number}.warc.gz").open("wb") as file:
            writer = WARCWriter(file)
            writer.write_record(writer.create_warcinfo_record("info", {}))
            for url in (f"https://{host}.example/" for host in hosts):
                headers = StatusAndHeaders("200 OK", [], "HTTP/1.1")
                page = {"payload": io.BytesIO(url[8:].encode()), "http_headers": headers}
                writer.write_record(writer.create_warc_record(url, "response", **page))
    monkeypatch.chdir(tmp_path)
    run_job(runpy.run_path(str(EXAMPLE))["job"])
    (part,) = (tmp_path / "hosts").glob("*.csv")
    lines = ["a.example,2,20", "b.example,2,20", "host,pages,bytes"]
    assert sorted(part.read_text().split()) == lines


class Reusing(podreduce.Source):
    def splits(self):
        return [0]

    def read(self, split):
        tags = []
        for number in range(2):
            tags[:] = [number]
            yield {"tags": tags}


def test_a_row_stays_as_it_was_when_yielded():
    assert collect(podreduce.read("tags", reader=Reusing))["tags"].to_pylist() == [[0], [1]]


def test_a_pair_stays_as_it_was_when_yielded():
    class Reused:
        def __init__(self, path):
            pass

        def splits(self):
            return [0]

        def read(self, split):
            value = {}
            for value["n"] in range(3):
                yield "key", value
            yield "can't be copied", lock

    lock, given = threading.Lock(), InputSpec(path="anywhere")
    source = ReaderSource(Reused, given, 0, Storage(), snapshot)
    (split,) = plan_splits([source], None, slots=1, job_slots=1)
    (chunk,) = source.read(split, None, ReadOptions())
    assert list(chunk.values()) == [{"n": 0}, {"n": 1}, {"n": 2}, lock]
