"""Random tables, and files that hold them as different tools would write them."""

import csv
import json
import math
import uuid
from base64 import b64encode
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = ["", "a", "é日本😀", 'a "b", c', "007", "NA", "null", " x ", "\\N", "long " * 300]
BREAKING_TEXTS = ["a\nb", "\r\n", "a\tb"]
FLOATS = [0.0, -0.0, 1.5, -2.0, 2.0**-20, 2.0**100, math.inf, -math.inf, math.nan]
MOMENTS = [datetime(1, 1, 2), datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 12, 30)]
SCALARS = {
    pa.bool_(): [True, False],
    pa.int8(): [0, -128, 127],
    pa.int32(): [0, 7, -(2**31), 2**31 - 1],
    pa.int64(): [0, 7, 2**53 + 1, -(2**63), 2**63 - 1],
    pa.uint64(): [0, 2**63, 2**64 - 1],
    pa.float32(): FLOATS,
    pa.float64(): [*FLOATS, 0.1, 1e-300],
    pa.decimal128(12, 2): [Decimal("0.00"), Decimal("-1.50"), Decimal("9999999999.99")],
    pa.decimal128(38, 18): [Decimal("0E-18"), Decimal("9" * 20 + "." + "9" * 18)],
    pa.string(): TEXTS,
    pa.large_string(): TEXTS,
    pa.binary(): [b"", b"abc", b"\xff\x00"],
    pa.date32(): [date.min, date(2026, 1, 1), date.max],
    pa.timestamp("us"): MOMENTS,
    pa.timestamp("us", "UTC"): [moment.replace(tzinfo=UTC) for moment in MOMENTS],
    pa.timestamp("ns"): [datetime(2026, 1, 1), datetime(1700, 1, 1, 0, 0, 0, 1)],
    pa.time64("us"): [time.min, time.max],
    pa.duration("us"): [timedelta(0), timedelta(days=-1, microseconds=1)],
    pa.uuid(): [uuid.UUID(int=0), uuid.UUID(int=2**127 + 5)],
}
DECLARABLE = {
    pa.bool_(): "bool",
    pa.int8(): "int8",
    pa.int32(): "int32",
    pa.int64(): "int",
    pa.float32(): "float32",
    pa.float64(): "float",
    pa.decimal128(12, 2): "decimal(12,2)",
    pa.decimal128(38, 18): "decimal(38,18)",
    pa.string(): "string",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp",
    pa.timestamp("us", "UTC"): "timestamptz",
}
NARROWER = {pa.int64(): pa.int32(), pa.int32(): pa.int8(), pa.float64(): pa.float32()}
NAMES = ["key", "value", "line", "key_0", "#0", "a.b", "Größe", "x y", "n"]
"""Most of them have, or once had, a meaning of their own."""


def random_type(chance, scalars, depth=2):
    kind = chance.choice(["scalar"] * 5 + ["list", "struct", "map"]) if depth else "scalar"
    if kind == "list":
        return pa.list_(random_type(chance, scalars, depth - 1))
    if kind == "struct":
        names = chance.sample(["key", "value", "a", "b"], chance.randint(1, 3))
        return pa.struct((name, random_type(chance, scalars, depth - 1)) for name in names)
    if kind == "map":
        key = chance.choice([pa.string(), pa.int32()])
        return pa.map_(key, random_type(chance, scalars, depth - 1))
    return chance.choice(scalars)


def random_value(chance, kind, nulls, more_texts):
    def inner(own):
        return random_value(chance, own, nulls / 2, more_texts)

    if chance.random() < nulls:
        return None
    if pa.types.is_list(kind):
        return [inner(kind.value_type) for _ in range(chance.choice([0, 1, 3]))]
    if pa.types.is_struct(kind):
        return {field.name: inner(field.type) for field in kind}
    if pa.types.is_map(kind):
        keys = chance.sample(SCALARS[kind.key_type], chance.randint(0, 3))
        return {key: inner(kind.item_type) for key in keys}
    return chance.choice(SCALARS[kind] + more_texts * (SCALARS[kind] is TEXTS))


def declaration(kind):
    if pa.types.is_list(kind):
        return f"list<{declaration(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{field.name}:{declaration(field.type)}' for field in kind)}>"
    if pa.types.is_map(kind):
        return f"map<{declaration(kind.key_type)},{declaration(kind.item_type)}>"
    return DECLARABLE[kind]


def write_input(chance, folder, format, more_texts):
    """Writes a few files. Gives the input's spec, the schema of all files, and their rows.

    Only the last file is sure to have every column, in its widest type.
    """
    scalars = list(SCALARS if format == "parquet" else DECLARABLE)
    names = chance.sample(NAMES, chance.randint(1, 4))
    whole = {"id": pa.int64()} | {name: random_type(chance, scalars) for name in names}
    folder.mkdir()
    rows, order, files = [], {}, chance.randint(1, 3)
    for number in range(files):
        kinds = whole if number == files - 1 else _drifted(chance, whole)
        nulls = {name: chance.choice([0, 0.3, 1]) for name in kinds}
        own = [
            {n: random_value(chance, kind, nulls[n], more_texts) for n, kind in kinds.items()}
            | {"id": len(rows) + row}
            for row in range(chance.choice([0, 1, 5, 40] if number < files - 1 else [1, 5, 40]))
        ]
        _WRITERS[format](chance, folder / f"{number}.data", pa.schema(kinds), own)
        rows += [dict.fromkeys(whole) | row for row in own]
        order |= kinds if own or format != "parquet" else {}
    spec = {"path": str(folder), "format": format}
    if format != "parquet":
        spec["types"] = {name: declaration(kind) for name, kind in whole.items()}
    if format == "jsonl":
        spec["columns"] = list(order)
    return spec, pa.schema((name, whole[name]) for name in order), rows


def _drifted(chance, kinds):
    names = [name for name in kinds if name == "id" or chance.random() < 0.7]
    chance.shuffle(names)
    narrowed = {name: NARROWER.get(kinds[name], kinds[name]) for name in names if name != "id"}
    return {name: chance.choice([kinds[name], narrowed.get(name, kinds[name])]) for name in names}


def _write_parquet(chance, path, schema, rows):
    storage = pa.schema(field.with_type(_without_uuids(field.type)) for field in schema)
    table = pa.Table.from_pylist([_uuids_as_bytes(row) for row in rows], storage).cast(schema)
    options = {
        "row_group_size": chance.choice([1, 7, 1000]),
        "use_dictionary": chance.random() < 0.7,
        "data_page_version": chance.choice(["1.0", "2.0"]),
        "compression": chance.choice(["snappy", "zstd", "none"]),
    }
    if chance.random() < 0.3:
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
        for name in (field.name for field in schema if field.type == pa.string()):
            frame[name] = frame[name].astype(pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())))
        frame.to_parquet(path, **options)
    else:
        pq.write_table(table, path, data_page_size=2000, write_batch_size=3, **options)


def _without_uuids(kind):
    if pa.types.is_list(kind):
        return pa.list_(_without_uuids(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _without_uuids(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _without_uuids(kind.item_type))
    return pa.binary(16) if kind == pa.uuid() else kind


def _uuids_as_bytes(value):
    if isinstance(value, dict):
        return {key: _uuids_as_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_uuids_as_bytes, value))
    return value.bytes if isinstance(value, uuid.UUID) else value


def _write_csv(chance, path, schema, rows):
    """An empty cell in a text column is empty text, so null is spelled as Hive does."""
    ending, encoding = chance.choice(["\n", "\r\n"]), chance.choice(["utf-8", "utf-8-sig"])
    with path.open("w", encoding=encoding, newline="") as file:
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(file, lineterminator=ending, quoting=quoting)
        writer.writerow(schema.names)
        for row in rows:
            writer.writerow(NULL if row[n] is None else as_cell(row[n]) for n in schema.names)


def _write_jsonl(chance, path, schema, rows):
    lines = (json.dumps(as_json(row), ensure_ascii=chance.random() < 0.5) + "\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8")


NULL = "<none>"
_WRITERS = {"parquet": _write_parquet, "csv": _write_csv, "jsonl": _write_jsonl}


def as_json(value):
    """As docs/outputs.md says that it is written."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_json, value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if isinstance(value, timedelta | uuid.UUID) else value


def as_cell(value):
    if isinstance(value, dict | list):
        return json.dumps(as_json(value), ensure_ascii=False)
    if isinstance(value, Decimal | bytes):
        return value.decode() if isinstance(value, bytes) else as_json(value)
    return "" if value is None else str(value)
