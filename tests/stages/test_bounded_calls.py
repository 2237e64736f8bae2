"""What per-record code yields is held in bounded memory, and its classes live once in a task."""

import tracemalloc

import pytest

import podreduce
from podreduce import Step, aggregate, testing
from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.records.types.lossless import from_python
from podreduce.stages.functions import large_group
from podreduce.stages.functions.collector import Collector

LARGE = "x" * 100_000


@pytest.mark.parametrize(
    "pair",
    [
        ("k", LARGE),
        (LARGE, 1),
        ((1, LARGE), 1),
        (1, LARGE.encode()),
        (1, (1, (2, LARGE))),
        (1, {"text": LARGE}),
        (1, [0.5] * 20_000),
        (1, (0.5,) * 20_000),
        (1, [[LARGE]]),
        (1, {LARGE}),
    ],
    ids=range(10),
)
def test_large_pairs_after_many_small_ones_are_cut_by_bytes(pair):
    pairs = [("k", "v")] * 5000 + [pair] * 200
    batches = list(Collector(from_python).batches(iter(pairs)))
    assert sum(map(len, batches)) == len(pairs)
    assert max(batch.nbytes for batch in batches) < 2 * MIB


def test_a_large_fan_out_waits_on_disk_until_its_record_is_known_to_be_good():
    def mapper(_, line):
        for number in range(3000):
            yield line, str(number).rjust(10_000)
        if line == "bad":
            raise ValueError(line)

    tracemalloc.start()
    try:
        result = testing.run(Step(mapper, aggregate("count")), ["bad", "ok"], max_bad_records=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.records, result.bad_records) == ([("ok", 3000)], 1)
    assert peak < 15 * MIB


def test_a_combiner_is_set_up_and_torn_down_once_in_a_task():
    class Combiner:
        def setup(self):
            podreduce.counters["setups"] += 1

        def reduce(self, key, values):
            podreduce.counters["calls"] += 1
            yield key, sum(values)

        def teardown(self):
            podreduce.counters["teardowns"] += 1

    def mapper(*_):
        return (("k", number) for number in range(300_000))

    step = Step(mapper, lambda key, values: [(key, sum(values))], combiner=Combiner)
    result = testing.run(step, ["a"], slot_memory=MIB)
    assert result.records == [("k", sum(range(300_000)))]
    assert result.counters["calls"] > result.counters["setups"] == result.counters["teardowns"] == 1


def test_a_combiner_takes_a_task_of_one_record():
    def add(key, values):
        yield key, sum(values)

    assert testing.run(Step(None, add, combiner=add), [("k", 1.5)]).records == [("k", 1.5)]


def test_a_key_too_large_for_a_batch_is_named(monkeypatch):
    step = Step(lambda *_: [("hot", "x" * MIB)] * 36, podreduce.batch(lambda rows: rows))
    with pytest.raises(JobError, match=r"'hot' take 36.* MiB, .*slotMemory` of 116"):
        testing.run(step, ["a"], slot_memory=100 * MIB)
    records = testing.run(step, ["a"], slot_memory=117 * MIB).records
    assert records == [("hot", "x" * MIB)] * 36
    monkeypatch.setattr(large_group, "_LARGEST_BATCH", MIB)
    with pytest.raises(JobError, match="a batch can hold only 2 GiB"):
        testing.run(step, ["a"])
