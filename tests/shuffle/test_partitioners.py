import numpy as np
import pytest

from podreduce.model.errors import JobError
from podreduce.records.keys.definition import key_column
from podreduce.shuffle.partitioners import by_function, by_hash, by_range, choose_boundaries
from podreduce.shuffle.scheme import KeyScheme


@pytest.mark.parametrize("partitions", [2, 7, 64])
@pytest.mark.parametrize(
    "make",
    [int, lambda n: n << 40, lambda n: n / 64, "user-{:012}".format, lambda n: (n // 99, n % 99)],
)
def test_regular_keys_are_spread_evenly(make, partitions):
    counts = np.bincount(by_hash(key_column(list(map(make, range(20_000)))), partitions))
    assert len(counts) == partitions
    assert abs(counts - counts.mean()).max() < 5 * counts.mean() ** 0.5


def test_a_function_is_asked_once_for_each_group():
    asked = []

    def by_length(key, partitions):
        asked.append(key)
        return len(key[0]) % partitions

    scheme = KeyScheme(by_function(by_length), group_fields=1)
    assert scheme.partition(key_column([("a", 1), ("bb", 1), ("a", 2)]), 2).tolist() == [1, 0, 1]
    assert sorted(asked) == [("a",), ("bb",)]


@pytest.mark.parametrize("answer", [-1, 3, 1.0, None, "1"])
def test_a_function_must_name_a_partition(answer):
    with pytest.raises(JobError, match="for key 'k', but must return an int from 0 to 2"):
        by_function(lambda *_: answer)(key_column(["k"]), 3)


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        (list(range(100)), [25, 25, 25, 25]),
        ([0] * 70 + list(range(1, 31)), [70, 10, 10, 10]),
        ([*range(20), *[50] * 70, *range(51, 61)], [10, 10, 70, 10]),
        ([*range(30), *[50] * 70], [10, 10, 10, 70]),
        (["same"] * 9, [9]),
        ([None, "a"], [1, 1]),
    ],
)
def test_ranges_are_as_even_as_repeated_keys_allow(keys, sizes):
    column = key_column(keys)
    partitions = by_range(choose_boundaries(column, 4))(column, 4).tolist()
    assert partitions == sorted(partitions)
    assert np.bincount(partitions).tolist() == sizes


def test_an_empty_sample_sends_everything_to_the_first_range():
    assert by_range(choose_boundaries(key_column([]), 4))(key_column([1, 2]), 4).tolist() == [0, 0]


def test_a_secondary_sort_needs_tuples():
    with pytest.raises(JobError, match="needs keys that are tuples, but got 'plain'"):
        KeyScheme(group_fields=1).partition(key_column(["plain"]), 2)
