import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from tests.formats.helpers import batch_of, values, write

TABLES = ["csv", "jsonl", "parquet"]
EXACT = {"forSpreadsheets": False}


@pytest.mark.parametrize(
    ("records", "columns", "expected"),
    [
        ([("a", "b")], [], "key,value\na,b\n"),
        ([(("a", 1), 2.0)], [], "key_0,key_1,value\na,1,2.0\n"),
        ([(None, {"x": 1}), (None, {"y": [2, 3]})], [], 'x,y\n1,\n,"[2, 3]"\n'),
        ([(("a", 1), (2, None))], ["p", "q", "r", "s"], "p,q,r,s\na,1,2,\n"),
        ([("a", {"r": 1})], ["p", "q", "r"], "p,q,r\na,,1\n"),
        ([(None, (1, 2))], ["p", "q"], "p,q\n1,2\n"),
        ([("a", None)], ["p", "q", "r"], "p,q,r\na,,\n"),
        ([("", None), (None, None)], [], 'key,value\n"",\n"",\n'),
    ],
)
def test_how_records_become_columns(out, records, columns, expected):
    files = write(out, [batch_of(records)], format="csv", columns=columns)
    assert files["part-00000.csv"].read_text() == expected


@pytest.mark.parametrize(
    ("record", "options", "message"),
    [
        ((1, 2), {"columns": ["a", "b", "c"]}, "has 3 names, but a record has the 2 fields"),
        ((None, {"z": 1}), {"columns": ["a"]}, "field 'z', which `output.columns` lacks"),
        ((1, {"key": 1}), {}, "both the key and the value have a column 'key'"),
        ((1, 1.5), {"types": {"value": "int"}}, "column 'value' can't be converted to int64"),
        ((1, 0.125), {"types": {"value": "decimal(5,2)"}}, "column 'value' can't be converted"),
        ((1, 2), {"types": {"count": "int"}}, "`output.types` names 'count'"),
        ((1, 1767225600), {"types": {"value": "timestamp"}}, "column 'value' can't be converted"),
        ((1, 10**80), {}, "column 'value' holds 1.00000e.80, which fits no decimal type"),
        ((1, {"meta": object()}), {}, "in column 'meta', a value of type object can't be written"),
        ((None, {1: "a", "1": "b"}), {}, "have the same column"),
        ((1, 2), {"partitionBy": ["dt"]}, "`partitionBy` names 'dt'"),
        (("x" * 300, 2), {"partitionBy": ["key"]}, "over 255 bytes"),
    ],
)
def test_what_cannot_be_written_is_named(out, record, options, message):
    with pytest.raises(JobError, match=message):
        write(out, [batch_of([record])], format="parquet", **options)


def test_a_csv_part_with_a_huge_row_is_widened(out):
    rows = [{"a": 'x"\n' * 3_000_000}, {"a": "\ufeffy"}], [{"b": "z"}]
    write(out, *([batch_of([(None, row) for row in own])] for own in rows), format="csv")
    assert [row["a"] for row in values(out, format="csv")] == [*(r["a"] for r in rows[0]), ""]


def test_csv_text_reads_back_exactly(out):
    chance = random.Random(0)
    parts = [",", '"', "\n", "\r", " ", "é", "=", "-", "a", ";", "\\"]
    rows = [
        {name: "".join(chance.choices(parts, k=chance.randrange(4))) for name in ("a;", 'b"')}
        for _ in range(500)
    ]
    write(out, [batch_of([(None, row) for row in rows])], format="csv", csv=EXACT)
    assert values(out, format="csv", split_size=100) == rows
    read = pd.read_csv(out / "part-00000.csv", dtype=str, keep_default_na=False)
    assert read.to_dict("records") == rows


@pytest.mark.parametrize("text", ["=1+1", '="a"', "\t=A1", "+SUM(A1)", "@f(1)", "-1+a|'b'!c"])
def test_a_formula_is_never_written_unasked(tmp_path, text):
    for place, record in {"cell": ("k", text), "header": (None, {text: 1})}.items():
        with pytest.raises(JobError, match=r"would run as a formula.*forSpreadsheets"):
            write(tmp_path / place, [batch_of([record])], format="csv")


def test_ordinary_text_is_no_formula(out):
    texts = [
        "-5",
        "-1e-3",
        "+1 (555) 010",
        "@ann",
        "-",
        "--",
        "=",
        "==Title==",
        "- a",
        "",
        "a=f(b)",
    ]
    write(out, [batch_of([("k", text) for text in texts])], format="csv")
    assert [row["value"] for row in values(out, format="csv")] == texts


def test_csv_for_spreadsheets(out):
    batch = batch_of([("=1+1", -1), ("@x", -2.5), ("-3", "+x")])
    options = {"forSpreadsheets": True, "delimiter": ";"}
    (file,) = write(out, [batch], format="csv", csv=options, columns=["=a", "b"]).values()
    assert file.read_text() == "\ufeff'=a;b\n'=1+1;-1\n'@x;-2.5\n-3;'+x\n"


def test_declared_types(out):
    batch = pa.record_batch({"d": ["2026-01-02"], "total": [1.5], "n": [7]})
    types = {"day": "date", "sum": "decimal(9,2)", "count": "int16"}
    (file,) = write(out, [batch], format="parquet", columns=list(types), types=types).values()
    assert pq.read_schema(file).types == [pa.date32(), pa.decimal128(9, 2), pa.int16()]
    assert values(out, format="parquet") == [
        {"day": date(2026, 1, 2), "sum": Decimal("1.50"), "count": 7}
    ]


UNEVEN_TASKS = (
    [],
    [batch_of([("a", None)])],
    [batch_of([("b", {"n": 1, "never": None})]), batch_of([("c", {"t": "x", "n": 2.5})])],
)


@pytest.mark.parametrize("memory", [4, 2**26])
def test_uneven_parquet_parts_read_back(out, memory):
    files = write(out, *UNEVEN_TASKS, format="parquet", memory=memory)
    assert len({pq.read_schema(file) for file in files.values()}) == 1
    expected = [("a", None, None, None), ("b", 1, None, None), ("c", 2.5, None, "x")]
    assert duckdb.sql(f"from '{out}/*.parquet' order by key").fetchall() == expected
    assert pd.read_parquet(out)["n"].sum() == 3.5


@pytest.mark.parametrize("memory", [4, 2**26])
def test_uneven_csv_parts_read_back(out, memory):
    write(out, *UNEVEN_TASKS, format="csv", compression="gzip", memory=memory)
    read = duckdb.sql(f"select key, n::double, t from '{out}/*.csv.gz' order by key").fetchall()
    assert read == [("a", None, None), ("b", 1, None), ("c", 2.5, "x")]


@pytest.mark.parametrize(
    "mixed",
    [
        [Decimal("1.5"), 0, Decimal("100.255"), Decimal("0.00001")],
        [datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=hours))) for hours in (9, 0, -5)],
        [[], [1], [2.5]],
    ],
    ids=["decimals", "zones", "lists"],
)
def test_kindred_types_are_merged(tmp_path, mixed):
    singles = [batch_of([("k", value)]) for value in mixed]
    write(tmp_path / "apart", *([batch] for batch in singles), format="parquet")
    write(tmp_path / "in-turn", singles, format="parquet", memory=4)
    write(tmp_path / "together", [batch_of([("k", value) for value in mixed])], format="parquet")
    for name in ("apart", "in-turn", "together"):
        assert pq.read_table(tmp_path / name)["value"].to_pylist() == mixed


def test_types_that_clash_between_parts_are_named(out):
    with pytest.raises(
        JobError, match=r"types in column 'value' differ: int64 and string.*`types`"
    ):
        write(out, [batch_of([(1, 1)])], [batch_of([(1, "a")])], format="parquet")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_output_with_no_rows_still_has_columns(out, format):
    (file,) = write(out, [], [], format=format, columns=["a", "b"], types={"b": "int"}).values()
    read = getattr(pd, f"read_{format}")(file)
    assert (list(read.columns), len(read)) == (["a", "b"], 0)


HOSTILE = ["..", "../../x", "/etc", "a\\b", "a=b%2F", "é #?:", "\0\n", "x._COPYING_", "_a"]


@pytest.mark.parametrize("format", TABLES)
def test_no_value_steers_a_path(out, format):
    folders = [*HOSTILE, "__HIVE_DEFAULT_PARTITION__", None]
    batch = batch_of([(folder, "v") for folder in folders])
    files = write(out, [batch], format=format, partitionBy=["_p"], columns=["_p", "v"])
    assert {file.parent.parent for file in files.values()} == {out}
    assert sorted(map(repr, folders)) == sorted(
        repr(row["_p"]) for row in values(out, format=format)
    )


def test_partitions_read_back_elsewhere(out):
    write(
        out, [batch_of([(text, 1) for text in HOSTILE[:6]])], format="parquet", partitionBy=["key"]
    )
    assert set(pd.read_parquet(out)["key"]) == set(HOSTILE[:6])
    read = duckdb.sql(f"select key from '{out}/*/*.parquet'").fetchall()
    assert {key for (key,) in read} == set(HOSTILE[:6])


def test_each_partition_gets_one_file_however_little_memory_there_is(out):
    batches = [batch_of([((n % 3, n % 2), n) for n in range(s, s + 10)]) for s in range(0, 60, 10)]
    files = write(out, batches, partitionBy=["a", "b"], columns=["a", "b", "n"], memory=4)
    assert {path: file.read_text().split() for path, file in files.items()} == {
        f"a={n % 3}/b={n % 2}/part-00000": list(map(str, range(n, 60, 6))) for n in range(6)
    }
