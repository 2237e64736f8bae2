import random
from collections import Counter
from io import FileIO

import numpy as np
import pyarrow as pa
import pytest

from podreduce import Step
from podreduce.model.errors import AttemptError, JobError
from podreduce.records.keys.definition import key_column
from podreduce.records.shape import pairs
from podreduce.records.types.lossless import PICKLED, from_python, to_python
from podreduce.records.types.unions import members_of
from podreduce.shuffle.combining import by_group
from podreduce.shuffle.frames import read_frame
from podreduce.shuffle.index import read_listing
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.sorter import Sorter
from podreduce.stages.building import ready_to_sort
from tests.records.samples import MAKERS


def ones(keys):
    return pairs(pa.array(keys), pa.array(np.ones(len(keys), np.int64)))


def read_back(path, partitions):
    with FileIO(path) as file:
        return [
            row
            for partition in range(partitions)
            for start, size in read_listing(file, partition).frames
            for row in read_frame(file, start, size, partition).to_pylist()
        ]


def summing(calls, change=lambda keys: keys):
    def stage(stream):
        calls.append(1)
        for groups in stream:
            sums = np.add.reduceat(groups.column("value").to_numpy(), groups.starts)
            yield pairs(change(groups.keys), pa.array(sums))

    return by_group(stage, KeyScheme())


@pytest.mark.parametrize("partitions", [1, 128, 129, 256, 257, 1500])
def test_every_key_is_written_once(partitions, new_worker):
    worker = new_worker()
    output = worker.write(0, [ones(range(10_000))], partitions, memory=2**19)
    assert sorted(row["key"] for row in read_back(worker.path(0), partitions)) == [*range(10_000)]
    assert output.records == 10_000
    assert 0 < output.spilled <= output.bytes


def test_combining_keeps_the_sums_and_shrinks_the_output(new_worker):
    worker, rng = new_worker(), np.random.default_rng(0)
    lots = [rng.integers(0, 50, 5000) for _ in range(20)]
    output = worker.write(0, map(ones, lots), 3, memory=2**21, combine=summing([]))
    sums = {row["key"]: row["value"] for row in read_back(worker.path(0), 3)}
    assert sums == Counter(np.concatenate(lots).tolist())
    assert (output.records, output.spilled) == (50, 0)


def test_combining_waits_until_keys_begin_to_repeat(new_worker):
    calls, calls_while_distinct = [], []

    def batches():
        yield from (ones(np.arange(20_000) + 20_000 * lot) for lot in range(6))
        calls_while_distinct.extend(calls)
        yield from (ones(np.arange(20_000) % 5) for _ in range(30))

    output = new_worker().write(0, batches(), memory=2**22, combine=summing(calls))
    assert not calls_while_distinct
    assert 120_000 < output.records < 400_000


def test_a_combiner_that_saves_nothing_is_mostly_skipped(new_worker):
    calls = []

    def keep_all(batch):
        calls.append(1)
        return [batch]

    output = new_worker().write(0, [ones([1] * 500)] * 40, memory=2**16, combine=keep_all)
    assert output.records == 20_000
    assert 0 < len(calls) < 10


def test_a_frame_may_have_more_buffers_than_one_write_takes(new_worker):
    wide = pa.record_batch({"key": [1]} | {f"c{n}": [f"text {n}"] for n in range(700)})
    (worker := new_worker()).write(0, [wide])
    assert read_back(worker.path(0), 1) == wide.to_pylist()


def test_a_combiner_may_drop_everything(new_worker):
    assert new_worker().write(0, [ones([1, 1])], combine=lambda _: []).records == 0


def test_a_combiner_that_changes_its_key_fails_and_leaves_no_file(new_worker):
    worker = new_worker()
    shout = summing([], lambda keys: pa.array([key.upper() for key in keys.to_pylist()]))
    with pytest.raises(JobError, match="yielded the key 'A', which it was not given"):
        worker.write(0, [ones(["a", "a"])], combine=shout)
    assert not worker.path(0).exists()


def test_the_digest_tells_whether_a_map_gave_the_same_again(new_worker):
    worker = new_worker()

    def digest(seed):
        rng = random.Random(seed)
        lots = [[make(rng) for _ in range(101)] for make in MAKERS.values()]
        batches = (pairs(key_column(lot), from_python(lot)) for lot in lots)
        return worker.write(0, batches, 5, memory=2**16).digest

    first, other, again = digest(1), digest(2), digest(1)
    assert first == again != other


def test_a_full_disk_is_named(new_worker):
    worker = new_worker()
    worker.path(0).symlink_to("/dev/full")
    with pytest.raises(AttemptError, match="the scratch disk is full"):
        worker.write(0, [ones([1])])


@pytest.mark.parametrize("combine", [None, lambda batch: [batch]])
def test_an_odd_value_gets_no_other_batch_pickled(new_worker, tmp_path, combine):
    lots = [[1] * 50, [1, "odd"], [2] * 50, [0.5] * 50]
    worker, step = new_worker(), Step(reducer=lambda key, values: [])
    worker.write(0, (pairs(pa.array([7] * len(v)), from_python(v)) for v in lots), combine=combine)
    worker.accept(0)
    sorter = Sorter(KeyScheme(), tmp_path, 2**24, lambda *_: None)
    sorter.add_all(ready_to_sort(step, iter(worker.fetcher(1))))
    (values,) = (groups.column("value") for groups in sorter.groups())
    assert list(map(repr, to_python(values))) == [repr(value) for lot in lots for value in lot]
    assert [len(rows) for rows, own in members_of(values) if own.type == PICKLED] == [2]
