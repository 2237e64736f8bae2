"""A filter leaves input unread, and never changes what the job gets from it."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from math import inf, nan

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from podreduce.sql.engine import Engine
from podreduce.storage.local.filesystem import LocalFileSystem
from tests.formats.helpers import chunks, job, records, source_of, values

MIDNIGHT = datetime(2026, 1, 2, tzinfo=UTC)
HOURS = [MIDNIGHT + timedelta(hours=n, microseconds=us) for n in (-9, 0, 5) for us in (-1, 0, 1)]
LONG = "é" * 3000
COLUMNS = {
    "n": (pa.int64(), [-(2**63), -1, 0, 1, 2, 2**53, 2**53 + 1], ["-1", "1.5", "2", "9e15", "'1'"]),
    "x": (pa.float32(), [-inf, -0.0, 0.1, 2.0, inf, nan], ["0", "0.1", "1e-1", "'nan'::double"]),
    "d": (pa.decimal128(9, 2), [Decimal(t) for t in ("-1.5", "0", "0.01")], ["-1.5", "0.005"]),
    "s": (pa.string(), ["", "A", "a", "z", LONG, LONG + "z", "😀"], ["''", "'a'", "'é'", "'ê'"]),
    "b": (pa.bool_(), [False, True], ["true", "false"]),
    "day": (pa.date32(), [date(1000, 1, 1), date(2026, 1, 2)], ["'1000-01-03'", "'2026-01-02'"]),
    "utc": (
        pa.timestamp("us", "Asia/Tokyo"),
        HOURS,
        ["'2026-01-02'", "'2026-01-02 00:00:00+09'", "date '2026-01-02'"],
    ),
    "wall": (
        pa.timestamp("ns"),
        [hour.replace(tzinfo=None) for hour in HOURS],
        ["'2026-01-02'", "timestamp '2026-01-02 05:00:00'", "'2026-01-01 23:59:59.999999'"],
    ),
}
LITERALS = {name: own for name, (_, _, own) in COLUMNS.items()} | {"p": ["1", "2.5", "10"]}
WRITERS = {
    "parquet": lambda table, path: pq.write_table(table, path, row_group_size=2),
    "orc": lambda table, path: pa.orc.write_table(table, path, stripe_size=1, batch_size=2),
}


def condition(rng, depth=2):
    if depth and rng.random() < 0.5:
        pair = f"{condition(rng, depth - 1)} {rng.choice(['and', 'or'])} {condition(rng, 0)}"
        return f"{rng.choice(['', 'not '])}({pair})"
    name = rng.choice(list(LITERALS))
    one, other = rng.choices(LITERALS[name], k=2)
    operator, no = rng.choice(["=", "<>", "<", "<=", ">", ">="]), rng.choice(["", "not "])
    forms = [f"{name} {operator} {one}", f"not {one} {operator} {name}", f"{name} is {no}null"]
    forms += [f"{name} {no}in ({one}, {other})", f"{name} {no}between {one} and {other}"]
    return rng.choice(forms)


@pytest.mark.parametrize("format", WRITERS)
def test_pruning_drops_no_row_that_matches(tmp_path, format):
    rng, engine, count = random.Random(16), Engine(), 0
    for folder in ("1", "2", "10", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"p={folder}").mkdir()
        for name in "ab":
            columns = {
                column: pa.array(rng.choices(rng.choices([*pool, None], k=2), k=4), kind)
                for column, (kind, pool, _) in COLUMNS.items()
            }
            ids = range(count, count := count + 4)
            WRITERS[format](pa.table({"id": ids, **columns}), tmp_path / f"p={folder}" / name)
    options = {"format": format, "types": {"p": "int"}}
    whole = pa.concat_batches([chunk.batch() for chunk in chunks(tmp_path, **options)])
    pruned = 0
    for where in (condition(rng) for _ in range(40)):
        source = source_of(job(tmp_path, where=where, **options))
        read = [chunk.batch() for chunk in chunks(tmp_path, where=where, **options)]
        ids = [n for batch in read for n in batch["id"].to_pylist()]
        wanted = engine.query(f"select id from t where {where}", t=whole)["id"].to_pylist()
        assert set(wanted) <= set(ids) and len(ids) == len(set(ids)), where
        assert source.shape().schema == whole.schema
        pruned += len(ids) < count
    assert pruned > 15


def test_rows_keep_their_numbers_when_row_groups_are_skipped(tmp_path):
    pq.write_table(pa.table({"n": range(100)}), tmp_path / "a", row_group_size=10)
    for size in (None, 100):
        found = records(tmp_path, format="parquet", where="n in (15, 25, 95)", split_size=size)
        assert found == [(n, {"n": n}) for n in (*range(10, 30), *range(90, 100))]


def test_folders_are_pruned_before_they_are_listed(save, tmp_path, monkeypatch):
    for day in range(100):
        save(f"n\n{day}\n", f"month={day // 25}/day={day}/a.csv")
    listed, list_folder = [], LocalFileSystem.list_folder
    monkeypatch.setattr(
        LocalFileSystem, "list_folder", lambda fs, url: listed.append(url) or list_folder(fs, url)
    )
    options = {"format": "csv", "types": {"day": "int"}, "where": "day % 100 = 42 and month = '1'"}
    assert values(tmp_path, **options) == [{"n": "42", "month": "1", "day": 42}]
    assert len(listed) < 15
    assert values(tmp_path / "*/*/*.csv", **options) == values(tmp_path, **options)


@pytest.mark.parametrize("where", ["day = '050'", "day = 'never'", "day = '050' and rare is null"])
def test_the_schema_is_that_of_the_whole_table(tmp_path, where):
    for day in range(100):
        columns = {"n": pa.array([1], pa.int32() if day < 90 else pa.int64())}
        columns |= {"added": ["x"]} if day > 70 else {}
        columns |= {"rare": ["x"]} if day == 3 and "rare" in where else {}
        (tmp_path / f"day={day:03}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"day={day:03}/a")
    pruned, whole = (source_of(job(tmp_path, format="parquet", where=w)) for w in (where, None))
    assert pruned.shape() == whole.shape()
    assert len(pruned.files) == ("050" in where)


@pytest.mark.parametrize(("format", "text"), [("csv", "dt\n{}\n"), ("jsonl", '{{"dt": "{}"}}')])
def test_a_folder_says_nothing_about_a_column_that_the_files_have(save, tmp_path, format, text):
    save(text.format("b"), "dt=a/file"), save(text.format("a"), "dt=b/file")
    assert {"dt": "a"} in values(tmp_path, format=format, where="dt = 'a'")


def test_an_inner_folder_wins_over_an_outer_one_of_the_same_name(save, tmp_path):
    save("n\n1\n", "dt=a/dt=b/file")
    assert values(tmp_path, format="csv", where="dt = 'b'") == [{"n": "1", "dt": "b"}]


def test_only_the_folders_that_are_read_need_to_be_sound(save, tmp_path):
    save(b"PK\x03\x04", "day=1/a"), save("n\n1\n", "day=2/a")
    assert values(tmp_path, format="csv", where="day = '2'") == [{"n": "1", "day": "2"}]
    save("n\n1\n", "day=last/a")
    with pytest.raises(JobError, match="day=last/a: its partition folder has an invalid"):
        values(tmp_path, format="csv", types={"day": "int"}, where="day = 2")
