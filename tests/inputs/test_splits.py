import random
from collections import Counter
from pathlib import Path

import pytest

from podreduce.formats.scan import ReadOptions
from podreduce.inputs import packing
from podreduce.inputs.files import FileSource
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import plan_splits
from podreduce.inputs.splits import sample_splits
from podreduce.model.errors import JobError
from podreduce.model.quantity import GIB, KIB, MIB
from podreduce.model.reports import MAX_TASKS
from podreduce.model.totals import Stat
from podreduce.storage import FileInfo, HdfsBlock, Replica, Storage
from podreduce.storage.local import LocalFileSystem
from tests.formats.helpers import chunks, job, source_of, values

HOSTS = [Replica(f"10.0.0.{number}", f"node{number}", "/rack") for number in range(3)]


class Listing:
    """A storage of which only the files' sizes and places are known."""

    def __init__(self, sizes, block=None, replication=1, suffix=""):
        root = "hdfs://namenode/in" if block else "/in"
        self.files = [FileInfo(f"{root}/{n}{suffix}", size, 0) for n, size in enumerate(sizes)]
        chance = random.Random(0)
        self.blocks = {
            file: [
                HdfsBlock(
                    start, min(block, file.size - start), (*chance.sample(HOSTS, replication),)
                )
                for start in (range(0, file.size, block) if block else ())
            ]
            for file in self.files
        }

    def locate(self, files):
        return [self.blocks[file] for file in files]

    def plan(self, slots=2, job_slots=2, whole_up_to=None, **options):
        spec = job("/in", **options)
        source = source_of(spec, self)
        source.files = self.files
        splits = plan_splits(
            [source], spec.split_size, slots=slots, job_slots=job_slots, whole_up_to=whole_up_to
        )
        reached = Counter()
        for piece in sorted(piece for split in splits for piece in split.pieces):
            assert piece.start == reached[piece.file]
            reached[piece.file] = piece.end
        assert dict(reached) == {file: file.size for file in self.files}
        return splits


@pytest.mark.parametrize(
    ("sizes", "job_slots", "count"),
    [
        ([0], 2, 1),
        ([300 * KIB] * 3, 100, 1),
        ([5 * MIB], 100, 2),
        ([100 * MIB, 7 * MIB, 50 * MIB], 2, 2),
        ([300 * MIB], 2, 4),
        ([GIB], 12, 12),
    ],
)
def test_even_splits_fill_the_slots_in_whole_waves(sizes, job_slots, count):
    splits = [split.size for split in Listing(sizes).plan(job_slots=job_slots)]
    assert len(splits) == count
    assert max(splits) - min(splits) <= count


def test_splits_follow_large_blocks():
    listing = Listing([GIB], block=128 * MIB, replication=2)
    (blocks,) = listing.blocks.values()
    assert [split.replicas for split in listing.plan()] == [block.replicas for block in blocks]
    assert {split.size for split in listing.plan(job_slots=16)} == {64 * MIB}


@pytest.mark.parametrize("replication", [1, 2, 3])
@pytest.mark.parametrize("sizes", [[200 * MIB], [100] * 5000], ids=["blocks", "files"])
def test_only_what_shares_a_host_is_packed(sizes, replication):
    listing = Listing(sizes, block=MIB, replication=replication)
    splits = listing.plan(job_slots=6)
    assert len(splits) <= 7
    for split in splits:
        assert split.replicas
        for file, start, end, *_ in split.pieces:
            for block in listing.blocks[file][start // MIB : (end - 1) // MIB + 1]:
                assert set(split.replicas) <= set(block.replicas)


def test_a_small_input_needs_one_host():
    assert len(Listing([100 * KIB] * 8, block=MIB, replication=3).plan(job_slots=50)) == 1


def test_packed_files_are_never_cut():
    splits = Listing([GIB] * 4, block=128 * MIB, suffix=".gz").plan(split_size=MIB)
    assert [(split.size, len(split.replicas) > 0) for split in splits] == [(GIB, True)] * 4


@pytest.mark.parametrize("block", [MIB, 128 * MIB])
def test_remote_csv_is_cut_no_finer_than_a_task_looks_ahead(block):
    listing = Listing([256 * MIB], block=block)
    assert {split.size for split in listing.plan(job_slots=16, format="csv")} == {64 * MIB}
    assert len(listing.plan(job_slots=16, format="csv", csv={"multiline": False})) >= 15


def test_files_that_hadoop_would_not_cut_can_stay_whole():
    assert len(Listing([5 * MIB]).plan(whole_up_to=16 * MIB)) == 1
    assert len(Listing([50 * MIB] * 3).plan(job_slots=8, whole_up_to=16 * MIB)) == 3
    assert len(Listing([150 * MIB]).plan(job_slots=8, whole_up_to=16 * MIB)) == 8


@pytest.mark.parametrize("blocks", [190, 600])
def test_default_splits_grow_rather_than_pass_the_limit(blocks, monkeypatch):
    monkeypatch.setattr(packing, "MAX_DEFAULT_SPLITS", packing.MAX_DEFAULT_SPLITS // 1000)
    splits = Listing([10 * 128 * MIB] * (blocks // 10), block=128 * MIB, replication=2).plan()
    assert 90 <= len(splits) <= MAX_TASKS // 1000
    assert all(split.replicas for split in splits)


def test_too_many_splits_are_refused():
    with pytest.raises(JobError, match=f"more than {MAX_TASKS:,} splits"):
        Listing([1000 * GIB]).plan(split_size=1)


def test_a_split_never_mixes_inputs(save):
    (given,) = job(save("a\n")).inputs
    sources = [FileSource(given, index, Storage(), MIB) for index in range(2)]
    assert [split.input for split in plan_splits(sources, None, slots=1, job_slots=1)] == [0, 1]


def test_samples_are_spread_over_the_input():
    samples = sample_splits(Listing([30 * MIB, 50 * MIB]).plan(), 8)
    starts = [(split.pieces[0].file.name, split.pieces[0].start // MIB) for split in samples]
    assert starts == [("0", 0), ("0", 10), ("0", 20), *(("1", n) for n in range(0, 50, 10))]


@pytest.mark.parametrize("at_once", [1, 8])
def test_many_small_files_keep_their_names(save, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(LocalFileSystem, "parallel_calls", at_once)
    for number in range(300):
        save(f"{number}\n", str(number))
    read = [(Path(chunk.file).name, *chunk.values()) for chunk in chunks(tmp_path)]
    assert read == sorted((str(number), str(number)) for number in range(300))


def test_hidden_and_excluded_files(save, tmp_path):
    for name in ("p0", "_SUCCESS", ".p0.crc", "_temporary/p1", "p2._COPYING_", "a.tmp", "old/b/c"):
        save(name, f"_root/old/{name}")
    root = tmp_path / "_root/old"
    assert values(root) == ["a.tmp", "old/b/c", "p0"]
    assert values(root, exclude=["*.tmp", "old"]) == ["p0"]
    assert values(root / "*", exclude=["b/*"]) == ["a.tmp", "p0"]
    with pytest.raises(JobError, match="`exclude` matches all files"):
        values(root, exclude=["*"])


@pytest.mark.parametrize(
    ("count", "expected"),
    [(1, [b"\n", b"a\n", b"b\n", b"c\n"]), (2, [b"\na\n", b"b\nc\n"]), (3, [b"\na\nb\n", b"c\n"])],
)
def test_lines_per_split(save, count, expected):
    source = source_of(job(save("\na\r\nb\rc"), linesPerSplit=count))
    splits = plan_splits([source], None, slots=1, job_slots=1)
    read = [b"".join(c.lines() for c in source.read(s, None, ReadOptions())) for s in splits]
    assert read == expected


def test_little_is_read_past_a_split_s_end(save):
    path, storage = save("a line of text\n" * 200_000), Storage()
    fractions = [chunk.fraction for chunk in chunks(path, split_size=MIB, storage=storage)]
    assert storage.traffic.stats[Stat.INPUT_BYTES] <= path.stat().st_size + 2 * KIB
    assert fractions[-1] == 1


def test_the_splits_of_sorted_parts_keep_their_order_across_hosts():
    listing = Listing([MIB, 90 * MIB, MIB, MIB, 2 * MIB] * 4, block=64 * MIB, replication=2)
    source = PartsSource(listing, listing.files, in_order=True)
    pieces = [
        p for split in plan_splits([source], None, slots=2, job_slots=2) for p in split.pieces
    ]
    places = [(listing.files.index(piece.file), piece.start) for piece in pieces]
    assert places == sorted(places)
    assert sum(piece.size for piece in pieces) == 380 * MIB
