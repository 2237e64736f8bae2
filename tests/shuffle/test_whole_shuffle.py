"""Maps' batches in, sorted groups out, against a dict of lists."""

import random
from collections import defaultdict
from itertools import chain

import pytest

from podreduce.model.reports import DIGEST_MODULUS
from podreduce.records.keys.definition import key_column, keys_to_python
from podreduce.records.shape import pairs
from podreduce.records.types.lossless import from_python, to_python
from podreduce.shuffle.partitioners import by_hash, by_range, choose_boundaries
from podreduce.shuffle.scheme import KeyScheme
from podreduce.shuffle.sorter import HashSorter, Sorter
from tests.records.samples import MAKERS, order


def batch_of(records):
    keys, values = zip(*records, strict=True)
    return pairs(key_column(keys), from_python(values))


def collect(stream):
    """Each group's records, with its pieces joined."""
    groups, continued = [], False
    for each in stream:
        keys, values = keys_to_python(each.column("key")), to_python(each.batch["value"])
        records = list(zip(keys, values, strict=True))
        starts = each.starts.tolist()
        assert starts[0] == 0
        assert len(starts) == 1 or not (continued or each.more)
        assert [order(key) for key in keys_to_python(each.keys)] == [order(keys[s]) for s in starts]
        for start, end in zip(starts, [*starts[1:], each.size], strict=True):
            if not continued:
                groups.append([])
            groups[-1] += records[start:end]
        continued = each.more
    assert not continued
    return groups


def sort(batches, scratch, memory, scheme=None):
    sorter = Sorter(scheme or KeyScheme(), scratch, memory, lambda *_: None)
    for batch in batches:
        sorter.add(batch)
    return collect(sorter.groups()), sorter


def expected_groups(records, group_key=lambda key: key):
    groups = defaultdict(list)
    for key, value in records:
        groups[order(group_key(key))].append(value)
    return [groups[key] for key in sorted(groups)]


def values_of(groups):
    return [sorted(value for _, value in group) for group in groups]


@pytest.mark.parametrize("seed", range(30))
def test_any_keys_are_grouped_whatever_the_tuning(seed, new_worker, tmp_path):
    rng = random.Random(seed)
    makers = rng.sample(list(MAKERS.values()), rng.choice([1, 1, 2, 4]))
    numbers = iter(range(10**6))
    lots = [
        [(make(rng), next(numbers)) for _ in range(rng.choice([1, 30, 250]))]
        for make in rng.choices(makers, k=9)
    ]
    records = [record for lot in lots for record in lot]
    partitions, memory = rng.choice([1, 2, 5]), rng.choice([2**16, 2**18, 2**24])
    total_order = rng.random() < 0.5
    sample = key_column([key for key, _ in rng.choices(records, k=50)])
    scheme = KeyScheme(by_range(choose_boundaries(sample, partitions)) if total_order else by_hash)
    near, far = new_worker(), new_worker()
    outputs = []
    for task, worker in enumerate([near, far, far]):
        batches = map(batch_of, lots[task::3])
        outputs.append(worker.write(task, batches, partitions, scheme=scheme, memory=memory))
        worker.accept(task)

    groups, read = [], 0
    for partition in range(partitions):
        fetcher = near.fetcher(3, partition, lambda: [far.address])
        part, _ = sort(fetcher, tmp_path, memory * 4, scheme)
        assert values_of(part) == expected_groups(sorted(chain(*part), key=lambda pair: pair[1]))
        assert fetcher.digest == sum(output.digest for output in outputs) % DIGEST_MODULUS
        groups += part
        read += fetcher.records

    if not total_order:
        groups.sort(key=lambda group: order(group[0][0]))
    assert values_of(groups) == expected_groups(records)
    assert read == sum(output.records for output in outputs) == len(records)


@pytest.mark.parametrize("memory", [2**17, 2**24])
@pytest.mark.parametrize("kinds", [["pairs"], ["pairs", "ragged"]])
def test_a_secondary_sort_groups_by_the_prefix_and_orders_by_all(kinds, memory, tmp_path):
    rng = random.Random(1)
    lots = [
        [(MAKERS[kind](rng), lot * 200 + row) for row in range(200)]
        for lot, kind in enumerate(rng.choices(kinds, k=8))
    ]
    groups, _ = sort(map(batch_of, lots), tmp_path, memory, KeyScheme(group_fields=1))
    assert values_of(groups) == expected_groups(chain(*lots), lambda key: key[:1])
    keys = [order(key) for group in groups for key, _ in group]
    assert keys == sorted(keys)


def test_many_runs_are_merged_in_several_passes(tmp_path):
    rng = random.Random(2)
    records = [(rng.randrange(300), number) for number in range(2100)]
    batches = [batch_of(records[start : start + 15]) for start in range(0, len(records), 15)]
    groups, sorter = sort(batches, tmp_path, memory=7000)
    assert values_of(groups) == expected_groups(records)
    assert sorter.spilled
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("group_fields", [None, 1])
def test_records_larger_than_the_memory_keep_their_place(group_fields, tmp_path):
    rng = random.Random(3)
    records = [
        ((rng.randrange(5), rng.randrange(9)), f"{number:04}" * rng.choice([1] * 9 + [40_000]))
        for number in range(300)
    ]
    batches = [batch_of(records[start : start + 20]) for start in range(0, len(records), 20)]
    groups, _ = sort(batches, tmp_path, 2**18, KeyScheme(group_fields=group_fields))
    assert values_of(groups) == expected_groups(records, lambda key: key[:group_fields])


def test_one_hot_key_streams_in_small_pieces(tmp_path):
    sorter = Sorter(KeyScheme(), tmp_path, 2**20, lambda *_: None)
    for _ in range(40):
        sorter.add(batch_of([("a", ""), *[("hot", "v" * 1000)] * 100, ("z", "")]))
    pieces = [(each.keys.to_pylist(), each.batch.nbytes, each.size) for each in sorter.groups()]
    assert max(size for _, size, _ in pieces) < 2**17
    assert sum(rows for keys, _, rows in pieces if keys == ["hot"]) == 4000


@pytest.mark.parametrize("memory", [2**18, 2**26])
def test_unordered_groups_are_whole_in_memory_and_on_disk(memory, tmp_path):
    records = [("hot" if n % 3 else f"key {n % 1001}", n) for n in range(9000)]
    sorter = HashSorter(KeyScheme(is_unordered=True), tmp_path, memory, lambda *_: None)
    sorter.add_all(batch_of(records[start::7]) for start in range(7))
    groups = sorted(collect(sorter.groups()), key=lambda group: group[0][0])
    assert values_of(groups) == expected_groups(records)
    assert bool(sorter.spilled) == (memory < 2**26)


def test_nothing_in_gives_nothing_out(tmp_path):
    assert sort([], tmp_path, 2**20)[0] == []
