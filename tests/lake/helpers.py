"""Reads tables through the real source, and makes some with other writers."""

import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog import load_catalog
from pyiceberg.table import StaticTable

from podreduce.formats.iceberg.catalogs import load_table
from podreduce.formats.lake.table import TableAddress
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.source import plan_splits
from podreduce.inputs.tables import TableSource
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.storage import S3Spec
from podreduce.model.spec.tables import CatalogSpec
from podreduce.storage import Storage
from podreduce.testing.driver import Driver

each_kind = pytest.mark.parametrize(
    "lake", ["delta", "iceberg", "iceberg in a folder"], indirect=True
)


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


class Lake:
    """A table to write to, in a folder or in a catalog, and an independent way to read it."""

    def __init__(self, folder, format, catalog=None, path=None, **spec):
        self.folder, self.format, self.spec = folder, format, spec
        self.path, self.catalog = str(path or folder / "table"), catalog
        self.output = {"path": self.path, "format": format}
        self.output |= {"catalog": catalog, "table": "db.t"} if catalog else {}

    def job(self, *parts, **output):
        """Each part is a file of its own, and so has a task of its own."""
        source = Path(tempfile.mkdtemp(dir=self.folder, prefix="input-"))
        for number, part in enumerate(parts):
            pq.write_table(pa.table(part), source / f"{number}.parquet")
        inputs = [{"path": str(file), "format": "parquet"} for file in sorted(source.iterdir())]
        return {"inputs": inputs, "output": self.output | output, **self.spec}

    def write(self, *parts, **output):
        run_job(self.folder, **self.job(*parts, **output))

    def read(self, **fields):
        storage = Storage(s3=S3Spec(**self.spec.get("s3", {})))
        path = self.output.get("table", self.path)
        return read_table(path, self.format, storage=storage, catalog=self.catalog, **fields)

    def library_table(self):
        if self.format == "delta":
            return DeltaTable(self.path)
        if self.catalog:
            return load_catalog(**self.catalog).load_table(self.output["table"])
        return StaticTable.from_metadata(self.path)

    def read_by_library(self):
        table = self.library_table()
        return pa.table(table.scan()) if self.format == "delta" else table.scan().to_arrow()

    def append_by_library(self, rows):
        """As a writer that knows nothing of podreduce's claims."""
        if self.format == "delta":
            return write_deltalake(self.path, pa.table(rows), mode="append")
        address = TableAddress(
            self.output.get("table", self.path), self.catalog and CatalogSpec(**self.catalog)
        )
        return load_table(Storage(), address).append(pa.table(rows))


def create_append_and_replace(lake):
    """What a table must get right on every storage."""
    lake.write({"id": [1, 2], "kind": ["a b/%3A+", "x"]}, partitionBy=["kind"])
    lake.write({"id": [3], "kind": ["x"]}, {"id": [4], "kind": [None]}, append=True)
    lake.write({"id": [5], "kind": ["x"]}, overwrite=True, partitionBy=["kind"])
    assert rows_of(lake.read()) == [
        {"id": 1, "kind": "a b/%3A+"},
        {"id": 4, "kind": None},
        {"id": 5, "kind": "x"},
    ]
