import json
import random
import struct
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from podreduce.formats.fields import render_lines
from podreduce.formats.jsonl.writer import encode_json_table
from podreduce.formats.text.writer import TextWriter
from podreduce.model.errors import JobError
from podreduce.model.spec.output import OutputSpec
from podreduce.records.types.lossless import from_python
from tests.formats.helpers import batch_of, values, write

TEXT = [
    (("a", 1), "a\t1"),
    (("a", ""), "a\t"),
    (("a", None), "a"),
    ((None, 2.0), "2.0"),
    ((None, None), ""),
    ((("a", None, 3), (True, ("x", "y"))), "a\t\t3\tTrue\tx\ty"),
    (("é", [1, "é", None]), 'é\t[1, "é", null]'),
    (("k", {"a": (1, "x\ny")}), 'k\t{"a": [1, "x\\ny"]}'),
    ((date(2026, 1, 2), datetime(2026, 1, 2, 3, 4)), "2026-01-02\t2026-01-02 03:04:00"),
    ((date(1, 1, 1), {2, 1}), "0001-01-01\t[1, 2]"),
    ((10**30, Decimal("1.50")), f"{10**30}\t1.50"),
    ((b"raw", b""), "raw\t"),
]


def text_of(records):
    return bytes(render_lines(batch_of(records))).decode()


@pytest.mark.parametrize(("record", "line"), TEXT)
def test_typed_columns(record, line):
    assert text_of([record]) == f"{line}\n"
    assert text_of([record, (None, None), record]) == f"{line}\n\n{line}\n"


def test_pickled_columns_give_the_same_bytes():
    assert text_of([record for record, _ in TEXT]).split("\n")[:-1] == [line for _, line in TEXT]


def test_floats_are_spelled_as_python_does():
    chance = random.Random(0)
    floats = [*struct.unpack("3000d", chance.randbytes(24000)), 0.0, -0.0, float("inf"), 1e-4, 1e10]
    floats += [chance.uniform(-1, 1) * 10 ** chance.randint(-7, 18) for _ in range(5000)]
    floats += [round(number, chance.randrange(3)) for number in floats[-5000:]]
    assert text_of([(None, n) for n in [None, *floats]]).split() == list(map(repr, floats))


@pytest.mark.parametrize("separator", ["\t", ",", " ", "::"])
@pytest.mark.parametrize("text", ["", "plain", 'a "quote"', "a\tb,c d", "\\", "é\0", "\ufeff"])
def test_text_is_never_quoted_or_escaped(separator, text):
    batch = batch_of([(text, (-1, "")), ("", (2**63 - 1, text))])
    spec = OutputSpec(path="out", separator=separator)
    rows = [(text, "-1", ""), ("", str(2**63 - 1), text)]
    expected = "".join(separator.join(row) + "\n" for row in rows)
    assert b"".join(TextWriter(spec).encode(batch)).decode() == expected


def test_a_table_is_written_as_fields():
    table = pa.record_batch({"a": ["x", None], "b": pa.array(["p", "q"]).dictionary_encode()})
    assert bytes(render_lines(table, b"::")) == b"x::p\n::q\n"
    assert bytes(render_lines(table.slice(1).select(["b"]))) == b"q\n"


@pytest.mark.parametrize("text", ["a\nb", "a\r"])
def test_a_line_break_never_splits_a_record_unasked(tmp_path, text):
    batches = [batch_of([("fine", "x"), ("k", text)])]
    with pytest.raises(JobError, match=r"'k\\ta.*holds a line break.*allowLineBreaks"):
        write(tmp_path / "refused", batches)
    files = write(tmp_path / "allowed", batches, allowLineBreaks=True, separator=",")
    assert files["part-00000"].read_bytes() == f"fine,x\nk,{text}\n".encode()


def test_empty_parts(tmp_path):
    tasks = [], [batch_of([(b"\xff", 1)])]
    assert list(write(tmp_path / "all", *tasks)) == ["part-00000", "part-00001"]
    files = write(tmp_path / "lazy", *tasks, skipEmptyParts=True)
    assert {name: file.read_bytes() for name, file in files.items()} == {"part-00001": b"\xff\t1\n"}


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "zstd", "lz4", "xz"])
@pytest.mark.parametrize("format", ["text", "csv", "jsonl"])
def test_compression(out, format, compression):
    write(out, [batch_of([("a", "b")])], [], format=format, compression=compression)
    assert values(out, format=format) == [
        "a\tb" if format == "text" else {"key": "a", "value": "b"}
    ]


def test_an_error_of_the_job_s_code_passes_through(out):
    with pytest.raises(ValueError, match="invalid literal"):
        write(out, (batch_of([(int(text), 1)]) for text in "1x"))


JSON = [
    (("a", 1.0), {"key": "a", "value": 1.0}),
    (('"\\\n', None), {"key": '"\\\n', "value": None}),
    ((None, {"x": [1], "y": "é"}), {"x": [1], "y": "é"}),
    (((1, True), {"z": 10**30}), {"key_0": 1, "key_1": True, "z": 10**30}),
    (("\ud800", float("inf")), {"key": "\ud800", "value": "Infinity"}),
    ((None, {"x": [float("nan"), -float("inf"), "NaN"]}), {"x": ["NaN", "-Infinity", "NaN"]}),
    ((date(2026, 1, 2), b"\xff"), {"key": "2026-01-02", "value": "/w=="}),
]


def test_json_lines_are_the_same_by_either_route(out):
    records = [record for record, _ in JSON]
    files = write(out, [batch_of(records)], [batch_of([one]) for one in records], format="jsonl")
    mixed, typed = (file.read_text() for file in files.values())
    assert mixed == typed
    assert list(map(json.loads, mixed.splitlines())) == [row for _, row in JSON]


def test_json_objects_keep_their_own_fields_when_typed_and_partitioned(out):
    records = [(None, row) for row in ({"n": "1", "d": 1}, {"d": 1, "z": None, "a": 2}, {"d": 1})]
    tasks = [batch_of(records)], [batch_of([one]) for one in records]
    files = write(out, *tasks, format="jsonl", partitionBy=["d"], types={"n": "int"})
    assert {path: file.read_text() for path, file in files.items()} == {
        f"d=1/part-0000{task}.jsonl": '{"n": 1}\n{"z": null, "a": 2}\n{}\n' for task in (0, 1)
    }


def test_partitioned_text_is_not_padded_to_the_longest_tuple(out):
    records = [("k", value) for value in [(1,), (1, 2, 3), None, {"a": 1}, (4, None)]]
    tasks = [batch_of(records)], [batch_of([one]) for one in records]
    files = write(out, *tasks, partitionBy=["key"])
    assert [file.read_text() for file in files.values()] == ['1\n1\t2\t3\n\n{"a": 1}\n4\t\n'] * 2


def test_a_none_key_is_left_out_of_json_whichever_keys_share_its_batch(out):
    (file,) = write(out, [batch_of([(None, {"a": 1}), ("k", {"a": 2})])], format="jsonl").values()
    assert file.read_text() == '{"a": 1}\n{"key": "k", "a": 2}\n'


def test_floats_that_json_lacks_read_back(out):
    floats = [1.5, float("inf"), -float("inf"), float("nan")]
    (file,) = write(out, [batch_of([("k", number) for number in floats])], format="jsonl").values()
    ours = [row["value"] for row in values(out, format="jsonl", types={"value": "float"})]
    in_duckdb = duckdb.sql(f"select value::double from '{file}'").df().iloc[:, 0].tolist()
    in_pandas = pd.read_json(file, lines=True)["value"].tolist()
    assert repr(ours) == repr(in_duckdb) == repr(in_pandas) == repr(floats)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy"},
        {"format": "parquet", "compression": "xz"},
        {"format": "csv", "separator": ","},
        {"format": "csv", "csv": {"header": False}},
        {"types": {"a": "integer"}},
    ],
)
def test_options_that_cannot_work_are_refused(out, options):
    with pytest.raises(ValidationError):
        write(out, **options)


@pytest.mark.parametrize("values", [[b"a,b"], ["a,b", 1], [[1, 2]], [("a,b",)]], ids=repr)
def test_no_type_of_column_may_hold_the_separator(values):
    writer = TextWriter(OutputSpec(path="out", separator=","))
    with pytest.raises(ValueError, match="column 'a' holds the separator"):
        writer.encode(pa.record_batch({"a": from_python(values), "b": range(len(values))}))
    with pytest.raises(ValueError, match="column 'a' holds the separator"):
        writer.lines_of_rows([{"a": value, "b": 1} for value in values])


def test_tuples_in_a_column_are_several_fields():
    rows = pa.record_batch({"a": from_python([(1, 2), (3,)]), "b": ["x", "y"]})
    assert b"".join(TextWriter(OutputSpec(path="out")).encode(rows)) == b"1\t2\tx\n3\ty\n"


def test_json_takes_string_views_with_nulls():
    rows = pa.record_batch({"a": pa.array(["x", None], pa.string_view())})
    assert bytes(encode_json_table(rows)) == b'{"a": "x"}\n{"a": null}\n'
