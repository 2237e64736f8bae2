"""Reads tables through the real source, and makes some with other writers."""

import json
import tempfile
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog import load_catalog

from podreduce.formats.scan import ReadOptions
from podreduce.inputs.source import plan_splits
from podreduce.inputs.tables import TableSource
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage
from podreduce.testing.driver import Driver


def source_of(path, format, storage=None, **fields):
    given = InputSpec(path=str(path), format=format, **fields)
    return TableSource(given, 0, storage or Storage(), 2**26)


def read_table(path, format, *, split_size=None, options=None, **fields):
    """Every row of the splits: `where` prunes here, but doesn't filter."""
    source = source_of(path, format, **fields)
    shape = source.shape()
    splits = plan_splits([source], split_size, slots=2, job_slots=2)
    options = options or ReadOptions()
    chunks = (chunk for split in splits for chunk in source.read(split, shape, options))
    return pa.Table.from_batches((chunk.batch() for chunk in chunks), shape.schema)


def rows_of(table):
    return sorted(table.to_pylist(), key=lambda row: (row["id"], repr(row)))


def ids_of(table):
    return sorted(table["id"].to_pylist())


def run_job(folder, **spec):
    """In this process, and with the real commit."""
    scratch = Path(tempfile.mkdtemp(dir=folder, prefix="scratch-"))
    Driver(JobSpec.model_validate(spec), scratch, 2**28).run_to_output()


def add_commit(table, *actions):
    """Adds a version to a Delta log, as a writer with features that deltalake lacks would."""
    log = table / "_delta_log"
    version = max(int(file.name[:20]) for file in log.glob("*0*.json")) + 1
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def first_action(table, kind):
    lines = (table / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def sql_catalog(folder):
    """pyiceberg's own catalog, with the namespace `db`, and the spec's `catalog` for it."""
    spec = {"name": "test", "uri": f"sqlite:///{folder}/catalog.db"}
    catalog = load_catalog(**spec, warehouse=f"file://{folder}")
    catalog.create_namespace_if_not_exists("db")
    return catalog, spec
