import json
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError
from pyiceberg import manifest
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType

from podreduce.formats.scan import ReadOptions
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.spec.tables import CatalogSpec
from podreduce_operator.client.results import catalog_table
from tests.lake.helpers import ids_of, read_table, rows_of, sql_catalog


@pytest.fixture
def make(tmp_path):
    """Creates `db.t` for these rows. The table gets a way to `read` it through the catalog."""
    catalog, spec = sql_catalog(tmp_path)

    def make(rows):
        table = catalog.create_table("db.t", rows.schema)
        table.read = lambda **fields: read_table("db.t", "iceberg", catalog=spec, **fields)
        return table

    return make


def add_deletes(table, rows, equality_ids=None):
    """pyiceberg has no public way to write a delete file."""
    path = Path(table.location().removeprefix("file://"), f"{uuid4()}.parquet")
    pq.write_table(rows, path)
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent(2 if equality_ids else 1),
        file_path=str(path),
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
        equality_ids=equality_ids,
    )
    with pytest.MonkeyPatch.context() as patch, table.transaction() as transaction:
        patch.setattr(manifest.ManifestWriterV2, "content", lambda _: manifest.ManifestContent(1))
        with transaction.update_snapshot().fast_append() as snapshot:
            snapshot.append_data_file(file)


def test_columns_are_found_by_id_at_any_depth(make):
    rows = pa.table(
        {
            "id": pa.array([1, 2], pa.int32()),
            "a": ["was a", None],
            "b": ["was b", "dropped"],
            "items": [[{"x": 1, "y": 2}, None], []],
        }
    )
    table = make(rows)
    table.append(rows)
    first = table.current_snapshot().snapshot_id
    table.update_schema().delete_column("b").rename_column("items.element.x", "z").commit()
    table.update_schema().rename_column("a", "b").update_column("id", LongType()).commit()
    table.update_schema().add_column("a", StringType()).commit()
    assert rows_of(table.read()) == [
        {"id": 1, "b": "was a", "items": [{"z": 1, "y": 2}, None], "a": None},
        {"id": 2, "b": None, "items": [], "a": None},
    ]
    assert table.read().schema.field("id").type == pa.int64()
    assert ids_of(table.read(where="b = 'was a'")) == [1, 2]
    assert table.read(version=first) == rows
    with pytest.raises(JobError, match="has no snapshot 7"):
        table.read(version=7)


def test_imported_files_are_read_by_the_name_mapping(make, tmp_path):
    rows = pa.table({"id": [1], "old": ["x"]})
    pq.write_table(rows, tmp_path / "hive.parquet")
    table = make(rows)
    table.add_files([str(tmp_path / "hive.parquet")])
    table.update_schema().rename_column("old", "new").commit()
    assert table.read().to_pylist() == [{"id": 1, "new": "x"}]
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    with pytest.raises(JobError, match="no field ids"):
        table.read()


def test_deletes_apply_only_to_older_files(make):
    rows = pa.table({"id": range(6), "kind": ["a", None, "b", "c", "d", "e"]})
    table = make(rows)
    table.append(rows)
    (task,) = table.scan().plan_files()
    add_deletes(table, pa.table({"file_path": [task.file.file_path, "other"], "pos": [5, 4]}))
    kind = pa.field("kind", pa.string(), metadata={"PARQUET:field_id": "2"})
    add_deletes(table, pa.table([["a", None]], pa.schema([kind])), equality_ids=[2])
    table.append(pa.table({"id": [10], "kind": ["a"]}))
    table.update_schema().delete_column("kind").commit()
    table.update_schema().add_column("kind", StringType()).commit()
    assert ids_of(table.read()) == [2, 3, 4, 10]
    many = pa.table([pa.array(range(100_000)).cast(pa.string())], pa.schema([kind]))
    add_deletes(table, many, equality_ids=[2])
    with pytest.raises(JobError, match="equality deletes don't fit"):
        table.read(options=ReadOptions(memory=2**26))


def test_hidden_partitions_prune_whole_manifests(make, tmp_path):
    times = [datetime(2026, 1, day, 23, 59, 59, 999999, UTC) for day in (1, 2, 3)]
    rows = pa.table({"id": [1, 2, 3], "ts": times})
    table = make(rows)
    table.update_spec().add_field("ts", DayTransform()).commit()
    for number, row in enumerate(rows.to_pylist()):
        path = tmp_path / f"{number}.parquet"
        pq.write_table(pa.Table.from_pylist([row]), path)
        add_file(table, path, day=20454 + number)
    assert ids_of(table.read()) == [1, 2, 3]
    newest, _, oldest = table.current_snapshot().manifests(table.io)
    for unwanted in (newest, oldest):
        table.io.delete(unwanted.manifest_path)
    assert ids_of(table.read(where="ts = '2026-01-02 23:59:59.999999+00'")) == [2]


def add_file(table, path, day):
    """pyiceberg needs a library of its own to partition by day."""
    table.transaction().set_properties(
        {"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}
    ).commit_transaction()
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.DATA,
        file_path=str(path),
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(day),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)


def test_a_manifest_that_is_cut_short_is_refused(make):
    table = make(pa.table({"id": [1]}))
    table.append(pa.table({"id": [1]}))
    (listed,) = table.current_snapshot().manifests(table.io)
    file = Path(listed.manifest_path.removeprefix("file://"))
    content = file.read_bytes()
    file.write_bytes(content[: content.index(content[-16:]) + 16])  # Up to its first sync mark.
    with pytest.raises(JobError, match="truncated"):
        table.read()


def test_ways_to_name_a_table(make, tmp_path):
    table = make(pa.table({"id": [1]}))
    assert table.read().schema.names == ["id"]
    table.append(pa.table({"id": [1]}))
    assert ids_of(read_table(table.metadata_location, "iceberg")) == [1]
    with pytest.raises(JobError, match="Set `catalog`"):
        read_table(table.location(), "iceberg")
    _, spec = sql_catalog(tmp_path)
    with pytest.raises(JobError, match=r"no table db\.other"):
        read_table("db.other", "iceberg", catalog=spec)
    with pytest.raises(AttemptError, match="PYICEBERG_CATALOG__NOWHERE__URI"):
        list(catalog_table("db.t", "nowhere"))


def test_version_3_defaults_are_read_and_unknown_features_refused(make, tmp_path):
    table = make(pa.table({"id": [1]}))
    table.append(pa.table({"id": [1]}))

    def read(field, **properties):
        metadata = json.loads(table.metadata.model_dump_json())
        metadata["schemas"][0]["fields"].append(
            {"id": 2, "name": "new", "required": False, **field}
        )
        metadata |= {"format-version": 3, "last-column-id": 2, "properties": properties}
        (file := tmp_path / "v9.metadata.json").write_text(json.dumps(metadata))
        return read_table(file, "iceberg").to_pylist()

    day = {"type": "date", "initial-default": "2026-01-01"}
    assert read(day) == [{"id": 1, "new": date(2026, 1, 1)}]
    with pytest.raises(JobError, match="variant"):
        read({"type": "variant"})
    with pytest.raises(JobError, match="encrypted"):
        read(day, **{"encryption.key-id": "key"})


@pytest.mark.parametrize(
    "uri", ["https://me:secret@host", "https://host?token=x", "postgresql://me:secret@host/db"]
)
def test_the_spec_takes_no_credentials(uri):
    with pytest.raises(ValidationError):
        CatalogSpec(uri=uri)
