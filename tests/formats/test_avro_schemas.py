import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest

from podreduce.model.errors import JobError
from tests.formats.helpers import values

POINT = {"type": "record", "name": "geo.Point", "fields": [{"name": "x", "type": "int"}]}
NODE = {"type": "record", "name": "Node", "fields": [{"name": "next", "type": ["null", "Node"]}]}
MONEY = {
    "type": "fixed",
    "name": "M",
    "size": 8,
    "logicalType": "decimal",
    "precision": 9,
    "scale": 2,
}


def logical(stored, name):
    return {"type": stored, "logicalType": name}


def avro_bytes(schema, rows, **options):
    fastavro.writer(file := io.BytesIO(), schema, rows, **options)
    return file.getvalue()


def record(**fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": "Row", "namespace": "geo", "fields": listed}


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (["int", "null", "long"], 2**40, 2**40),
        (["null", "string", "bytes"], b"a", {"member0": None, "member1": b"a"}),
        (["boolean", POINT], {"x": 1}, {"member0": None, "member1": {"x": 1}}),
        ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", "B"),
        ({"type": "map", "values": {"type": "array", "items": "string"}}, {"é": ["é"]}, None),
        (MONEY, Decimal("-1.50"), None),
        (logical("int", "time-millis"), time(1, 2, 3, 4000), None),
        (logical("long", "timestamp-millis"), -1000, datetime(1969, 12, 31, 23, 59, 59, 0, UTC)),
        (logical("long", "local-timestamp-nanos"), 1000, datetime(1970, 1, 1, 0, 0, 0, 1)),
        (logical("string", "varchar"), "a", None),
    ],
)
def test_types(save, kind, written, read):
    path = save(avro_bytes(record(v=kind), [{"v": written}]))
    assert values(path, format="avro") == [{"v": read or written}]


def test_a_named_type_may_be_used_again(save):
    row = {"a": {"x": 1}, "b": {"x": 2}, "c": {"x": 3}}
    path = save(avro_bytes(record(a=POINT, b="Point", c=["null", "geo.Point"]), [row]))
    assert values(path, format="avro") == [row]


def test_a_recursive_type_is_refused_unless_it_is_left_out(save):
    path = save(
        avro_bytes(record(list=NODE, n="int"), [{"list": {"next": {"next": None}}, "n": 1}])
    )
    with pytest.raises(JobError, match=r"column 'list' has the recursive type geo\.Node"):
        values(path, format="avro")
    assert values(path, format="avro", columns=["n"]) == [{"n": 1}]


def test_values_that_are_not_records(save):
    assert values(save(avro_bytes("string", ["a"])), format="avro") == [{"value": "a"}]


def test_the_calendar_of_spark_2(save):
    schema, rows = record(day=logical("int", "date")), [{"day": date(1000, 1, 6)}]
    path = save(avro_bytes(schema, rows, metadata={"org.apache.spark.version": "2.4.8"}))
    assert values(path, format="avro") == [{"day": date(1000, 1, 1)}]


def test_text_that_is_not_utf8_is_a_bad_record(save):
    data = avro_bytes(record(s="string"), [{"s": "one"}, {"s": "two!"}])
    path, rejected = save(data.replace(b"two!", b"two\xff")), []
    assert values(path, format="avro", reject=rejected.append) == [{"s": "one"}]
    assert "not UTF-8" in rejected[0].error


def test_a_wrong_checksum_and_an_unknown_codec_fail(save):
    data = avro_bytes(record(s="string"), [{"s": "text"}], codec="snappy")
    with pytest.raises(JobError, match="checksum is wrong"):
        values(save(data.replace(b"text", b"test")), format="avro")
    with pytest.raises(JobError, match="compressed with brotli"):
        values(save(data.replace(b"snappy", b"brotli")), format="avro")
