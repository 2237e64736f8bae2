"""The same clicks in every format and codec, with every column type, and in awkward shapes."""

import json
import lzma
import struct
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import deltalake
import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc

import podreduce
from benchmarks import data

Write = Callable[[pa.Table, Path], None]

CLICKS = replace(data.CLICKS, rows=2_000_000)
SMALL_FILES = 50_000
FILES_PER_FOLDER = 1000
RECORDS_PER_SYNC = 2000
ROWS_OF_A_SMALL_TABLE = 500


def _compressed(suffix: str, codec: str) -> Write:
    def write(table: pa.Table, stem: Path) -> None:
        data.write_lines(table, stem)
        plain, packed = stem.with_suffix(".txt"), stem.with_suffix(f".txt.{suffix}")
        with (
            lzma.open(packed, "wb", preset=1) if codec == "xz" else pa.output_stream(packed, codec)
        ) as file:
            file.write(plain.read_bytes())
        plain.unlink()

    return write


def _write_utf16(table: pa.Table, stem: Path) -> None:
    data.write_lines(table, stem)
    file = stem.with_suffix(".txt")
    file.write_text(file.read_text(), "utf-16")


def _write_quoted_csv(table: pa.Table, stem: Path) -> None:
    pa.csv.write_csv(table, stem.with_suffix(".csv"))


def _write_jsonl(table: pa.Table, stem: Path) -> None:
    table.to_pandas().to_json(stem.with_suffix(".jsonl"), orient="records", lines=True)


def _write_sequencefile(table: pa.Table, stem: Path) -> None:
    def text(string: str) -> bytes:
        return bytes([len(string)]) + string.encode()

    sync = bytes(range(16))
    with stem.with_suffix(".seq").open("wb") as file:
        file.write(b"SEQ\x06" + 2 * text("org.apache.hadoop.io.Text") + bytes(6) + sync)
        for number, row in enumerate(table.to_pylist(), 1):
            key, value = text(row["user"]), text(row["page"])
            file.write(struct.pack(">ii", len(key + value), len(key)) + key + value)
            if number % RECORDS_PER_SYNC == 0:
                file.write(struct.pack(">i", -1) + sync)


def _write_small_files(table: pa.Table, stem: Path) -> None:
    for number, piece in enumerate(table.to_batches(CLICKS.rows // SMALL_FILES)):
        folder = stem / str(number // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        data.write_lines(piece, folder / str(number))


_WRITERS: dict[str, Write] = {
    "gzip": _compressed("gz", "gzip"),
    "bzip2": _compressed("bz2", "bz2"),
    "zstd": _compressed("zst", "zstd"),
    "lz4": _compressed("lz4", "lz4"),
    "xz": _compressed("xz", "xz"),
    "utf-16": _write_utf16,
    "csv": data.write_csv,
    "quoted-csv": _write_quoted_csv,
    "jsonl": _write_jsonl,
    "parquet": data.write_parquet,
    "sequencefile": _write_sequencefile,
    "small-files": _write_small_files,
}
CLICKS_AS = {"text": CLICKS} | {
    form: replace(CLICKS, name=f"clicks-{form}", write=write) for form, write in _WRITERS.items()
}


def _events(random: np.random.Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    """The clicks, with the number `n` of each user."""
    clicks = CLICKS.generate(random, numbers, rows)
    n = pc.utf8_slice_codeunits(clicks["user"], 4).cast("int64")
    amounts = random.lognormal(3, 1, len(numbers)).round(2)
    columns = [numbers, clicks["user"], n, clicks["time"], clicks["page"], amounts]
    return pa.table(columns, ["id", "user", "n", "time", "page", "amount"])


def _users(_: np.random.Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    return pa.table({"n": numbers, "name": pa.array(numbers * 7919).cast("string")})


def _lists(values: pa.Array, length: int) -> pa.Array:
    repeated = values.take(np.arange(len(values)).repeat(length))
    return pa.ListArray.from_arrays(np.arange(0, len(repeated) + 1, length), repeated)


def _maps(n: pa.Array, user: pa.Array) -> pa.Array:
    return pa.MapArray.from_arrays(np.arange(len(n) + 1), user, n)


TYPES: dict[str, Callable[[pa.Array, pa.Array], pa.Array]] = {
    "text": lambda n, user: user,
    "accented": lambda n, user: pc.binary_join_element_wise('é "日本"\t', user, ""),
    "category": lambda n, user: user.dictionary_encode(),
    "binary": lambda n, user: user.cast("binary"),
    "uuid": lambda n, user: pc.utf8_lpad(user, 16).cast(pa.binary(16)),
    "int32": lambda n, user: n.cast("int32"),
    "uint64": lambda n, user: pc.bit_wise_not(n.cast("uint64")),
    "nulls": lambda n, user: pc.if_else(pc.equal(n, 0), None, n),
    "float": lambda n, user: pc.divide(n, 7.0),
    "decimal": lambda n, user: n.cast("int32").cast(pa.decimal128(12, 2)),
    "decimal38": lambda n, user: n.cast(pa.decimal128(38, 18)),
    "date": lambda n, user: n.cast("int32").cast("date32"),
    "nanoseconds": lambda n, user: pc.multiply(n, 10**9).cast(pa.timestamp("ns")),
    "zoned": lambda n, user: pc.multiply(n, 10**9).cast(pa.timestamp("us", "Europe/Paris")),
    "list": lambda n, user: _lists(user, 3),
    "vector": lambda n, user: _lists(n.cast("float32"), 8).cast(pa.list_(pa.float32(), 8)),
    "struct": lambda n, user: pc.make_struct(n, user, field_names=["n", "user"]),
    "map": _maps,
}
NESTED = ("list", "vector", "struct", "map")


def _typed(random: np.random.Generator, numbers: np.ndarray, rows: int) -> pa.Table:
    events = _events(random, numbers, rows)
    n, user = (events[name].combine_chunks() for name in ("n", "user"))
    return pa.table({"id": numbers} | {name: make(n, user) for name, make in TYPES.items()})


def _write_avro(table: pa.Table, stem: Path) -> None:
    kinds = {"int64": "long", "string": "string", "double": "double"}
    fields = [{"name": field.name, "type": kinds[str(field.type)]} for field in table.schema]
    with stem.with_suffix(".avro").open("wb") as file:
        schema = {"type": "record", "name": "event", "fields": fields}
        fastavro.writer(file, schema, table.to_pylist(), "deflate")


def _write_hivetext(table: pa.Table, stem: Path) -> None:
    options = pa.csv.WriteOptions(include_header=False, delimiter="\x01", quoting_style="none")
    pa.csv.write_csv(table, stem, options)


def _write_partitioned(table: pa.Table, stem: Path) -> None:
    for day in range(50):
        (folder := stem.with_name(f"day={day}")).mkdir(exist_ok=True)
        data.write_parquet(table.filter(table["n"].to_numpy() % 50 == day), folder / stem.name)


def _in_small_files(write: Write) -> Write:
    def write_each(table: pa.Table, stem: Path) -> None:
        for number, piece in enumerate(table.to_batches(ROWS_OF_A_SMALL_TABLE)):
            write(pa.table(piece), stem.with_name(f"{stem.name}-{number}"))

    return write_each


def _write_evolved(table: pa.Table, stem: Path) -> None:
    """The first file has a narrower type, lacks a column, and has the others in reverse."""
    if stem.name == "000":
        table = table.set_column(2, "n", table["n"].cast("int32")).select([4, 3, 2, 1, 0])
    data.write_parquet(table, stem)


def _with_page_ending(table: pa.Table, ending: str) -> pa.Table:
    return table.set_column(4, "page", pc.binary_join_element_wise(table["page"], ending, ""))


def _write_latin_csv(table: pa.Table, stem: Path) -> None:
    data.write_csv(_with_page_ending(table, "é"), stem)
    file = stem.with_suffix(".csv")
    file.write_text(file.read_text("utf-8"), "cp1252")


def _write_ragged_jsonl(table: pa.Table, stem: Path) -> None:
    """Some rows lack a field, some have another, and whole amounts have no point."""
    with stem.with_suffix(".jsonl").open("w") as file:
        for row in table.to_pylist():
            row["amount"] = row["amount"] if row["amount"] % 1 else int(row["amount"])
            row |= {"tags": ["new"]} if row["id"] % 997 == 0 else {}
            if row["id"] % 11 == 0:
                del row["page"]
            print(json.dumps(row), file=file)


def _write_dirty_csv(table: pa.Table, stem: Path) -> None:
    """One amount in 1,000 is no number."""
    amounts = pc.if_else(table["id"].to_numpy() % 1000 > 0, table["amount"].cast("string"), "?")
    data.write_csv(table.set_column(5, "amount", amounts), stem)


def _write_wide(table: pa.Table, stem: Path) -> None:
    """The same cells, in a hundred times the columns."""
    rows = len(table) // 100
    parts = {f"{n}{k}": table[n][k * rows :][:rows] for k in range(100) for n in table.schema.names}
    data.write_parquet(pa.table(parts), stem)


class _IcebergTable(data.Dataset):
    def at(self, scale: float) -> Path:
        """Its files name each other by whole paths, so it can't be written and then moved."""
        events = EVENTS.at(scale)
        if not (folder := events.with_name(f"{events.name}-iceberg")).exists():
            podreduce.Job(podreduce.read(events).write(folder, format="iceberg")).run()
        return folder


EVENTS = data.Dataset("events", CLICKS.rows, _events, data.write_parquet)
TYPED = replace(EVENTS, name="typed", generate=_typed)
USER_TABLE = replace(
    EVENTS, name="users", rows=EVENTS.rows // data.CLICKS_PER_USER, generate=_users
)
_EVENT_WRITERS: dict[str, Write] = {
    "csv": data.write_csv,
    "jsonl": _write_jsonl,
    "hivetext": _write_hivetext,
    "avro": _write_avro,
    "orc": lambda table, stem: pa.orc.write_table(table, stem.with_suffix(".orc")),
    "delta": lambda table, stem: deltalake.write_deltalake(stem.parent, table, mode="append"),
    "partitioned": _write_partitioned,
    "small-groups": lambda table, stem: pa.parquet.write_table(table, f"{stem}.parquet", 500),
    "small-parquet": _in_small_files(data.write_parquet),
    "small-csv": _in_small_files(data.write_csv),
    "evolved": _write_evolved,
    "multiline-csv": lambda table, stem: _write_quoted_csv(_with_page_ending(table, '\n"'), stem),
    "dirty-csv": _write_dirty_csv,
    "wide": _write_wide,
    "latin-csv": _write_latin_csv,
    "ragged-jsonl": _write_ragged_jsonl,
}
EVENTS_AS = {"parquet": EVENTS, "iceberg": _IcebergTable("iceberg", EVENTS.rows, _events)} | {
    form: replace(EVENTS, name=f"events-{form}", write=write)
    for form, write in _EVENT_WRITERS.items()
}
