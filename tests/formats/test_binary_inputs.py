import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.formats.intermediate import write_intermediate
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.custom import ReaderSource
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import plan_splits
from podreduce.inputs.splits import sample_splits
from podreduce.model.errors import JobError
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.totals import Stat
from podreduce.records.types.lossless import from_python
from podreduce.storage import Storage
from tests.formats.helpers import PlainFolder, batch_of, chunks, job, records, source_of, values


def test_each_row_group_is_read_once(tmp_path):
    rows = [{"n": n, "tags": [str(n)], "a.b": {"c": n}} for n in range(500)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in", row_group_size=70)
    (tmp_path / "empty").touch()
    for size in (37, 1000, 5000, None):
        assert records(tmp_path, format="parquet", split_size=size) == list(enumerate(rows))


def test_only_the_chosen_columns_are_fetched(tmp_path):
    noise = [random.Random(n).randbytes(1000) for n in range(3000)]
    path, storage = tmp_path / "dt=2026-01-01" / "in", Storage()
    path.parent.mkdir()
    pq.write_table(pa.table({"n": range(3000), "noise": noise}), path)
    options = {"columns": ["dt", "n"], "types": {"dt": "date", "n": "string"}}
    rows = values(tmp_path, format="parquet", storage=storage, **options)
    assert rows[-1] == {"dt": date(2026, 1, 1), "n": "2999"}
    assert storage.traffic.stats[Stat.INPUT_BYTES] < path.stat().st_size / 10


def test_parquet_chunks_are_bounded_however_well_it_packs(tmp_path):
    pq.write_table(pa.table({"t": ["x" * 1000] * 20_000}), tmp_path / "in")
    sizes = [chunk.batch().nbytes for chunk in chunks(tmp_path, format="parquet")]
    assert 9 < len(sizes) < 30
    assert max(sizes) < 2**21


def test_samples_find_the_row_groups(tmp_path):
    table = pa.table({"n": range(400_000)})
    pq.write_table(table, tmp_path / "in", row_group_size=100_000, use_dictionary=False)
    source = source_of(job(tmp_path, format="parquet"))
    samples = sample_splits(plan_splits([source], None, slots=1, job_slots=1), 4)
    firsts = [next(source.read(s, source.shape(), ReadOptions()), None) for s in samples]
    assert [chunk.positions()[0] for chunk in firsts if chunk] == [0, 100_000, 200_000, 300_000]


def test_what_is_not_parquet_is_named(save, tmp_path):
    with pytest.raises(JobError, match="input: it is damaged, or not Parquet"):
        values(save("a,b\n1,2\n3,4\n"), format="parquet")
    pq.write_table(pa.table({"v": from_python([1, "a"])}), tmp_path / "pickles")
    with pytest.raises(JobError, match="a column is pickled"):
        values(tmp_path / "pickles", format="parquet")


def test_public_sequence_files(public_data):
    paths = list(public_data.glob("sequencefile/*.sequencefile"))
    assert len(paths) == 11
    for path in paths:
        for size in (3, None):
            found = records(path, format="sequencefile", split_size=size)
            assert found == [(b"Alice", b"Practice"), (b"Bob", b"Hope")]


def sequence_file(count, value_class="IntWritable"):
    """Text keys and int values, with a sync mark after every third record."""
    sync = bytes(range(100, 116))
    classes = (f"org.apache.hadoop.io.{name}".encode() for name in ("Text", value_class))
    data = b"SEQ\x06" + b"".join(bytes([len(name)]) + name for name in classes) + bytes(6) + sync
    for number in range(count):
        data += (6).to_bytes(4) + (2).to_bytes(4) + b"\x01k" + (-number).to_bytes(4, signed=True)
        data += b"\xff" * 4 + sync if number % 3 == 2 else b""
    return data


@pytest.mark.parametrize("count", [0, 8, 9])
def test_each_record_of_a_sequence_file_is_read_once(save, count):
    path = save(sequence_file(count))
    for size in range(1, 80, 3):
        found = records(path, format="sequencefile", split_size=size, chunk_bytes=size)
        assert found == [("k", -number) for number in range(count)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sequence_file(2)[:-1], "damaged or truncated"),
        (sequence_file(3)[:-1] + b"x", "a sync mark is wrong"),
        (sequence_file(1, "MapWritable"), r"it holds org\.apache\.hadoop\.io\.MapWritable"),
        (b"text", "not a SequenceFile"),
    ],
    ids=["short", "sync", "class", "text"],
)
def test_bad_sequence_files(save, content, message):
    with pytest.raises(JobError, match=message):
        values(save(content), format="sequencefile")


def test_a_round_s_result_keeps_its_types_at_every_split_size(tmp_path):
    runs = [[(1, "a"), (2, None)], [((1.0, True), {3})], [(2**70, Decimal("1.50"))]]
    table = pa.record_batch({"word": ["x", "y"], "n": [1, 2]})
    written = write_intermediate(PlainFolder(tmp_path), 0, [*map(batch_of, runs), table])
    write_intermediate(PlainFolder(tmp_path), 1, [])
    assert written == (6, (tmp_path / "part-00000").stat().st_size)
    expected = [*runs[0], *runs[1], *runs[2], *enumerate(table.to_pylist(), 4)]
    storage = Storage()
    for size in (7, 500, None):
        source = PartsSource(storage, storage.find(str(tmp_path)))
        found = [
            record
            for split in plan_splits([source], size, slots=2, job_slots=2)
            for chunk in source.read(split, None, ReadOptions())
            for record in zip(chunk.keys(), chunk.values(), strict=True)
        ]
        assert repr(found) == repr(expected)


class Numbers:
    def __init__(self, path):
        self.count = int(path)

    def splits(self):
        return ["pairs", "batches", "wrong"]

    def read(self, split):
        if split == "batches":
            return [pa.table({"n": [7]})]
        return ((n, -n) if split == "pairs" else n for n in range(self.count))


def test_a_job_s_own_reader():
    source = ReaderSource(Numbers, InputSpec(path="2500"), 0, Storage(), dict)
    splits = plan_splits([source], None, slots=1, job_slots=1)
    pairs, batches, wrong = (source.read(split, None, ReadOptions()) for split in splits)
    assert [value for chunk in pairs for value in chunk.values()] == list(range(0, -2500, -1))
    assert [chunk.values() for chunk in batches] == [[{"n": 7}]]
    with pytest.raises(JobError, match=r"Numbers\.read must yield \(key, value\) pairs"):
        next(wrong)


def test_a_reader_s_large_values_come_in_small_chunks():
    class Documents(Numbers):
        def read(self, split):
            return ((n, {"text": "x" * 2**20 * (n > 50)}) for n in range(100))

    source = ReaderSource(Documents, InputSpec(path="0"), 0, Storage(), dict)
    split, *_ = plan_splits([source], None, slots=1, job_slots=1)
    assert [len(chunk) for chunk in source.read(split, None, ReadOptions())][1:3] == [8, 8]
