"""What reading does differently over a network, on a real S3 server."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import podreduce
from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.model.spec.storage import S3Spec
from podreduce.model.totals import Stat
from podreduce.storage import Storage
from podreduce.testing import collect, run_job
from tests.formats.helpers import chunks, values
from tests.services.seaweed import REGION, place_in


@pytest.fixture
def storage(endpoint):
    return Storage(s3=S3Spec(endpoint=endpoint, region=REGION))


@pytest.fixture
def url(endpoint, tmp_path):
    return place_in(endpoint, tmp_path.name).url


def test_a_row_group_larger_than_the_slot_is_fetched_once(storage, url):
    table = pa.table({f"c{n}": np.random.default_rng(n).random(40_000) for n in range(30)})
    pq.write_table(table, file := io.BytesIO())
    storage.filesystem(url).write_bytes(f"{url}/in/part", file.getvalue())
    read = chunks(f"{url}/in", format="parquet", storage=storage, reading={"memory": 64 * MIB})
    assert pa.Table.from_batches(chunk.batch() for chunk in read).equals(table)
    assert storage.traffic.stats[Stat.INPUT_BYTES] < 1.1 * file.tell()


def test_a_table_with_a_log_is_refused_from_above_and_from_inside(storage, url):
    for name in ("lake/t/_delta_log/0.json", "lake/t/dt=1/part", "lake/plain/_dt=1/part"):
        storage.filesystem(url).write_bytes(f"{url}/{name}", b"x\n")
    for path in ("lake", "lake/t", "lake/t/dt=1", "lake/*/dt=*/part"):
        with pytest.raises(JobError, match="lake/t: it is a Delta table"):
            values(f"{url}/{path}", storage=storage)
    assert values(f"{url}/lake", storage=storage, exclude=["t"]) == ["x"]


def test_a_pipeline_is_checked_with_its_jobs_storage_settings(storage, url, endpoint):
    storage.filesystem(url).write_bytes(f"{url}/in/a.csv", b"name,amount\nx,1\ny,2\n")
    rows, s3 = (
        podreduce.read(f"{url}/in", types={"amount": "int"}),
        {"endpoint": endpoint, "region": REGION},
    )
    misspelt = rows.where("amont > 1").write(f"{url}/out")
    with pytest.raises(podreduce.PipelineError, match="Did you mean 'amount'"):
        podreduce.Job(misspelt, s3=s3)
    assert rows.where("amount > 1").collect(s3=s3).to_pylist() == [{"name": "y", "amount": 2}]


def test_orc_fetches_only_the_chosen_columns_of_the_stripes_that_may_match(storage, url):
    columns = {f"c{n}": np.random.default_rng(n).random(400_000) for n in range(4)}
    table = pa.table({"id": range(400_000), **columns})
    pa.orc.write_table(table, file := io.BytesIO(), stripe_size=3 * MIB)
    storage.filesystem(url).write_bytes(f"{url}/in/dt=1/part", file.getvalue())
    storage.filesystem(url).write_bytes(f"{url}/in/dt=2/part", file.getvalue())
    options = {"columns": ["id", "c3", "dt"], "where": "id = 399999 and dt = '2'"}
    found = values(f"{url}/in", format="orc", storage=storage, **options)
    assert found[-1] == {"id": 399_999, "c3": columns["c3"][-1], "dt": "2"}
    assert storage.traffic.stats[Stat.INPUT_BYTES] < file.tell() / 8


@pytest.mark.parametrize("format", ["orc", "avro", "hivetext"])
def test_a_pipeline_writes_and_reads_hadoops_formats(endpoint, url, tmp_path, format):
    table = pa.table({"n": range(1000), "half": ["a", "b"] * 500})
    pq.write_table(table, tmp_path / "in.parquet")
    s3, columns = {"endpoint": endpoint, "region": REGION}, table.column_names
    rows = podreduce.read(str(tmp_path / "in.parquet"))
    output = rows.write(f"{url}/t", format=format, columns=columns, partition_by=["half"])
    run_job(podreduce.Job(output, s3=s3))
    named = (
        {"format": format, "names": ["n"], "types": {"n": "int"}} if format == "hivetext" else {}
    )
    found = collect(podreduce.read(f"{url}/t", **named).where("half = 'b' and n < 4"), s3=s3)
    assert found.to_pylist() == [{"n": 1, "half": "b"}, {"n": 3, "half": "b"}]
