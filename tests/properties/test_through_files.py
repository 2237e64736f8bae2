"""Random tables go from real files through whole jobs, and are compared with plain Python.

Each job runs under two tunings. PODREDUCE_TEST_SEEDS, such as `0:5000`, runs a longer series.
"""

import csv
import io
import json
import os
import random
from collections import defaultdict
from decimal import localcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.model.errors import JobError
from podreduce.model.quantity import GIB, MIB
from podreduce.model.spec.job import JobSpec
from podreduce.testing.driver import Driver
from tests.properties import tables

SEEDS = range(*map(int, os.environ.get("PODREDUCE_TEST_SEEDS", "0:72").split(":")))

CODE = """
import podreduce
from podreduce import Step

def rows(_, row): yield None, row
def by_id(_, row): yield row["id"] % 3, row
def all_rows(_, values): yield from ((None, row) for row in values)
def pairs(key, row): yield key, row

@podreduce.batch
def batches(batch): return batch
"""
PATHS = {
    "no code": "Step()",
    "regrouped": "Step(reducers={reducers})",
    "per record": "Step(rows)",
    "batches": "Step(batches)",
    "shuffle": "Step(by_id, all_rows, reducers={reducers})",
    "two steps": "Step(batches), Step(by_id, all_rows, reducers={reducers})",
}
OUTPUTS = ["parquet", "jsonl", "csv", "text"]


def run(chance, folder, source, steps, output):
    """Runs the steps under a random tuning, and gives the output's parts."""
    steps = steps.format(reducers=chance.choice([1, 2, 5]))
    is_plain = steps == "Step()"
    spec = {
        "inputs": [source | ({"csv": CSV} if source["format"] == "csv" else {})],
        "output": {"path": str(folder / "out"), "format": output},
        "code": None if is_plain else f"{CODE}\nsteps = [{steps}]",
        "splitSize": chance.choice([None, 3000, 20_000]),
    }
    if output == "csv":
        spec["output"]["csv"] = {"forSpreadsheets": False}
    memory, slots = chance.choice([64 * MIB, GIB]), chance.choice([1, 4])
    Driver(JobSpec.model_validate(spec), folder, memory, slots).run_to_output()
    return sorted((folder / "out").glob("part-*"))


CSV = {"nullValues": [tables.NULL]}


def comparable(value):
    """Tells 1 from 1.0 and True, and -0.0 from 0.0. NaN equals itself."""
    if isinstance(value, dict):
        return sorted((repr(key), comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return list(map(comparable, value))
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return repr(value)


def check_parquet(parts, schema, rows, _):
    read = [pq.read_table(part) for part in parts]
    assert all(table.schema == read[0].schema for table in read)
    stored = io.BytesIO()
    pq.write_table(pa.Table.from_batches([], schema), stored)
    assert read[0].column_names == schema.names
    assert read[0].schema.types == pq.read_schema(stored).types
    found = pa.concat_tables(read).sort_by("id").to_pylist(maps_as_pydicts="strict")
    assert comparable(found) == comparable(rows)


def check_jsonl(parts, schema, rows, _):
    found = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
    assert all(list(row) == schema.names for row in found)
    assert comparable(sorted(found, key=lambda row: row["id"])) == comparable(tables.as_json(rows))


def check_csv(parts, schema, rows, _):
    found = []
    for part in parts:
        header, *own = csv.reader(io.StringIO(part.read_bytes().decode(), newline=""))
        assert header == schema.names
        found += own
    assert sorted(found) == sorted([tables.as_cell(row[n]) for n in schema.names] for row in rows)


def check_text(parts, schema, rows, path):
    if "rows" in path:  # A dict is written as JSON.
        return check_jsonl(parts, schema, rows, path)
    found = [line.split(b"\t") for part in parts for line in part.read_bytes().splitlines()]
    cells = [[row[name] for name in schema.names] for row in rows]
    expected = [[c if type(c) is bytes else tables.as_cell(c).encode() for c in r] for r in cells]
    assert sorted(found) == sorted(expected)
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_come_through_with_their_values_and_types(tmp_path, seed):
    chance = random.Random(seed)
    path, output = list(PATHS.values())[seed % 6], OUTPUTS[seed // 6 % 4]
    format = chance.choice(["parquet", "parquet", "csv", "jsonl"])
    texts = [] if output == "text" else tables.BREAKING_TEXTS
    source, schema, rows = tables.write_input(chance, tmp_path / "in", format, texts)
    if output == "csv" and any(b"\xff\x00" in row.values() for row in rows):
        with pytest.raises(JobError, match="bytes that are not UTF-8"):
            run(chance, tmp_path / "refused", source, path, output)
        return
    for tuning in "ab":
        parts = run(chance, tmp_path / tuning, source, path, output)
        globals()[f"check_{output}"](parts, schema, rows, path)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_an_aggregate_equals_plain_python(tmp_path, seed):
    chance = random.Random(seed)
    format = chance.choice(["parquet", "csv", "jsonl"])
    source, schema, rows = tables.write_input(chance, tmp_path / "in", format, [])
    flat = [f for f in schema if not f.type.num_fields and not pa.types.is_floating(f.type)]
    # After a mapper, these two would stand for the halves of its pairs.
    flat = [field for field in flat if field.name not in ("key", "value")]
    exact = [f for f in flat if pa.types.is_integer(f.type) or pa.types.is_decimal(f.type)]
    key, summed = chance.choice(flat).name, chance.choice(exact).name
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row[summed])
    with localcontext(prec=80):
        expected = [
            {key: own, "rows": len(values), "total": sum(given) if given else None}
            for own, values in groups.items()
            for given in [[value for value in values if value is not None]]
        ]
    aggregate = f"""podreduce.aggregate(rows="count", total='sum("{summed}")', by={key!r})"""
    for tuning, mapper in zip("abc", ["None", "batches", "rows"], strict=True):
        steps = f"Step({mapper}, {aggregate}, reducers={{reducers}})"
        parts = run(chance, tmp_path / tuning, source, steps, "jsonl")
        found = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
        assert sorted(map(comparable, found)) == sorted(map(comparable, tables.as_json(expected)))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_tuning_changes_no_error(tmp_path, seed):
    chance = random.Random(seed)
    source, _, _ = tables.write_input(chance, tmp_path / "in", "parquet", [])
    pq.write_table(pa.table({"id": ["one"]}), tmp_path / "in" / f"{chance.randrange(4)}.odd")
    if seed % 2:
        source["types"] = {"id": "int"}
    messages = set()
    for tuning in "ab":
        with pytest.raises(JobError, match=r"\.odd.*column 'id'|column 'id'.*\.odd") as failure:
            run(chance, tmp_path / tuning, source, list(PATHS.values())[seed % 6], "jsonl")
        messages.add(str(failure.value))
    assert len(messages) == 1
