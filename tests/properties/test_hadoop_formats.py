"""Random tables go through whole jobs in ORC, Avro and Hive text, under two tunings each."""

import random
from datetime import UTC, datetime

import fastavro
import pyarrow as pa
import pyarrow.orc
import pytest

from podreduce.formats.avro.schemas import avro_schema
from podreduce.model.errors import JobError
from podreduce.records.types.nested import retyped
from tests.formats.helpers import values, write
from tests.properties import tables
from tests.properties.test_through_files import PATHS, SEEDS, check_jsonl, comparable, run

ORC_MOMENTS = [datetime(1700, 1, 1), datetime(2262, 1, 1, 0, 0, 0, 999999)]


def write_orc(chance, path, schema, rows):
    options = {"stripe_size": 1, "batch_size": chance.choice([3, 1000])}
    options["dictionary_key_size_threshold"] = chance.choice([0, 1])
    pa.orc.write_table(pa.Table.from_pylist(rows, schema), path, **options)


def write_avro(chance, path, schema, rows):
    kind = retyped(pa.struct(schema), lambda own: pa.int32() if own == pa.int8() else own)
    with path.open("wb") as file:
        interval = chance.choice([1, 16_000])
        fastavro.writer(file, avro_schema(kind, "r"), rows, "deflate", sync_interval=interval)


@pytest.fixture
def holdable(monkeypatch):
    """Makes the random tables of what a format can hold."""

    def limit(format):
        scalars = {kind: tables.SCALARS[kind] for kind in (*tables.DECLARABLE, pa.binary())}
        if format == "orc":
            scalars[pa.timestamp("us")] = ORC_MOMENTS
            scalars[pa.timestamp("us", "UTC")] = [own.replace(tzinfo=UTC) for own in ORC_MOMENTS]
        if format == "avro":
            monkeypatch.setattr(tables, "NAMES", ["key", "value", "line", "key_0", "n"])
            text_keys = lambda k: pa.map_(pa.string(), k.item_type) if pa.types.is_map(k) else k  # noqa: E731
            random_type = tables.random_type
            monkeypatch.setattr(
                tables, "random_type", lambda *a: retyped(random_type(*a), text_keys)
            )
        monkeypatch.setattr(tables, "SCALARS", scalars)
        monkeypatch.setitem(tables.DECLARABLE, pa.binary(), "binary")
        writers = {"orc": write_orc, "avro": write_avro}
        monkeypatch.setitem(tables._WRITERS, "parquet", writers.get(format, tables._write_parquet))

    return limit


@pytest.mark.parametrize("format", ["orc", "avro"])
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_what_the_library_wrote_comes_through(tmp_path, holdable, format, seed):
    chance, path = random.Random(seed), list(PATHS.values())[seed % 6]
    holdable(format)
    source, _, rows = tables.write_input(chance, tmp_path / "in", "parquet", tables.BREAKING_TEXTS)
    for tuning in "ab":
        run(chance, tmp_path / tuning, source | {"format": format}, path, format)
        found = sorted(values(tmp_path / tuning / "out", format=format), key=lambda row: row["id"])
        assert comparable(found) == comparable(rows)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_hive_text_comes_back_or_is_refused(tmp_path, holdable, seed):
    chance, path = random.Random(seed), list(PATHS.values())[seed % 6]
    holdable("hivetext")
    texts = [*tables.BREAKING_TEXTS, "\x01\x02\x03\x04\\"]
    _, schema, rows = tables.write_input(chance, tmp_path / "in", "parquet", texts)
    types = {field.name: tables.declaration(field.type) for field in schema}
    layout = {"format": "hivetext", "types": types, "hivetext": {"escape": "\\"}}
    batch = pa.RecordBatch.from_pylist(rows, schema)
    try:
        write(tmp_path / "text", [batch], columns=schema.names, **layout)
    except JobError as error:
        assert "read back as" in str(error)
        return
    for tuning in "ab":
        source = {"path": str(tmp_path / "text"), "names": schema.names, **layout}
        check_jsonl(run(chance, tmp_path / tuning, source, path, "jsonl"), schema, rows, path)
