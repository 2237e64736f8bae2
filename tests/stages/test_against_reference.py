"""Groups never depend on tuning: random jobs, through the real tasks, against a plain MapReduce."""

import math
import pickle
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import pytest

from podreduce import Step, aggregate, testing
from podreduce.stages.functions import collector, tally


def canonical(key):
    if isinstance(key, tuple | list):
        return tuple(map(canonical, key))
    return "all NaNs" if isinstance(key, float | Decimal) and math.isnan(key) else key


def reference(records, mapper, reducer):
    groups = defaultdict(list)
    for record in records:
        for key, value in mapper(*record):
            groups[canonical(key)].append(pickle.loads(pickle.dumps(value)))
    return [pair for key, values in groups.items() for pair in reducer(key, values)]


SCALARS = [
    lambda r: None,
    lambda r: r.random() < 0.5,
    lambda r: r.randint(-3, 3),
    lambda r: r.choice([2**53, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 10**30]),
    lambda r: r.choice([0.0, -0.0, 1.0, 2.5, 2.0**53, 1e30, math.inf, math.nan]),
    lambda r: Decimal(r.choice(["1", "1.00", "2.5", "0.1", "1e30", "NaN"])),
    lambda r: r.choice(["", "a", "a\0", "é", "日本", "\ud800", "1", "x" * 40]),
    lambda r: f"word{r.randrange(30)}",
    lambda r: r.choice([b"", b"a", b"\xff", b"1"]),
    lambda r: date(2024, 1, r.randint(1, 3)),
    lambda r: datetime(2024, 1, 1, r.randint(0, 2)),
    lambda r: datetime(
        2024, 1, 1, r.randint(0, 2), tzinfo=r.choice([UTC, timezone(timedelta(hours=1))])
    ),
]
OTHER_VALUES = [
    lambda r: 1,
    lambda r: Fraction(r.randint(1, 3), 7),
    lambda r: {r.randint(1, 3)},
    lambda r: {"a": r.randint(1, 3), "b": [r.random()]},
    lambda r: [r.choice([1, 1.0, "1"]) for _ in range(r.randint(0, 2))],
]


def random_maker(r, choices, depth=0):
    """Makes values of one type or of a few, which may be tuples and lists of others."""

    def one():
        if depth < 2 and r.random() < 0.25:
            fields = [random_maker(r, choices, depth + 1) for _ in range(r.randint(0, 3))]
            sequence = r.choice([tuple, tuple, list])
            return lambda r: sequence(field(r) for field in fields)
        return r.choice(choices)

    makers = [one() for _ in range(r.choice([1, 1, 2, 4]))]
    return lambda r: r.choice(makers)(r)


def random_records(r, make_key, make_value):
    """Lines whose mapper yields given pairs. Types change on the way, so batches differ."""
    pairs = []
    for _ in range(r.randint(1, 3)):
        keys, values = make_key(), make_value()
        pairs += [
            [(keys(r), values(r)) for _ in range(r.randint(0, 6))] for _ in range(r.randint(0, 40))
        ]
    return [str(n) for n in range(len(pairs))], lambda _, line: iter(pairs[int(line)])


@pytest.fixture
def tuned(monkeypatch):
    """Runs a step with random split size, reducers, batch sizes and memory."""

    def run(r, lines, **step):
        memory = r.choice([3000, 20_000, 2**26])
        monkeypatch.setattr("podreduce.tasks.task_run.shuffle_memory", lambda _: memory)
        monkeypatch.setattr(collector, "_MAX_PAIRS", r.choice([7, 50, 16384]))
        monkeypatch.setattr(tally, "_VALUES_PER_CALL", r.choice([1, 3, 65536]))
        step = Step(**step, reducers=r.choice([1, 2, 5]))
        return testing.run(step, lines, split_size=r.choice([40, 100, 10_000])).records

    return run


def describe(key, values):
    yield key, sorted(map(repr, values))


def keep_all(key, values):
    for value in values:
        yield key, value


def add(key, values):
    yield key, sum(values)


def as_dict(records):
    found = {canonical(key): value for key, value in records}
    assert len(found) == len(records), [key for key, _ in records]
    return found


@pytest.mark.parametrize("seed", range(40))
def test_every_value_reaches_its_group_with_its_type(tuned, seed):
    r = random.Random(seed)
    lines, mapper = random_records(
        r, lambda: random_maker(r, SCALARS), lambda: random_maker(r, SCALARS + OTHER_VALUES)
    )
    options = {"combiner": r.choice([None, keep_all]), "total_order": r.random() < 0.3}
    records = tuned(r, lines, mapper=mapper, reducer=describe, **options)
    assert as_dict(records) == dict(reference(enumerate(lines), mapper, describe))


@pytest.mark.parametrize("seed", range(20))
def test_sums_are_exact_whichever_way_they_are_combined(tuned, seed):
    r = random.Random(seed)
    numbers = [lambda r: 1, lambda r: 1, lambda r: 2, lambda r: r.randint(-(2**62), 2**63)]
    keys = r.choice([SCALARS, SCALARS[6:8], SCALARS[7:8]])
    lines, mapper = random_records(r, lambda: r.choice(keys), lambda: r.choice(numbers))
    combiner, reducer = r.choices([add, add, aggregate("sum")], k=2)
    records = tuned(r, lines, mapper=mapper, combiner=combiner, reducer=reducer)
    assert as_dict(records) == dict(reference(enumerate(lines), mapper, add))


@pytest.mark.parametrize("seed", range(15))
def test_aggregates_agree_with_python(tuned, seed):
    r = random.Random(seed)
    numbers = [
        lambda r: r.choice([None, 1, 2, -7]),
        lambda r: r.choice([0.5, 2.0, -1.25]),
        lambda r: r.choice([None, 3, 0.25]),
        lambda r: None,
    ]

    def measure(key, values):
        known = [value for value in values if value is not None]
        sums = (sum(known), min(known), max(known), sum(known) / len(known)) if known else None
        yield key, (len(values), len(known), len(set(known)), *(sums or [None] * 4))

    lines, mapper = random_records(r, lambda: random_maker(r, SCALARS), lambda: r.choice(numbers))
    reducer = aggregate("count, count(value), count_distinct, sum, min, max, mean")
    rows = tuned(r, lines, mapper=mapper, reducer=reducer)
    records = [(row.pop("key"), tuple(row.values())) for row in rows]
    assert as_dict(records) == dict(reference(enumerate(lines), mapper, measure))


@pytest.mark.parametrize("seed", range(10))
def test_secondary_sort_and_total_order_give_one_sorted_sequence(tuned, seed):
    r = random.Random(seed)
    keys = [(r.choice([0, 0, 0, r.randrange(20)]), r.random()) for _ in range(200)]

    def mapper(_, line):
        yield keys[int(line)], keys[int(line)][1]

    lines = [str(number) for number in range(len(keys))]
    records = tuned(r, lines, mapper=mapper, reducer=keep_all, group_fields=1, total_order=True)
    assert records == sorted(keys)


def test_keys_of_different_types_have_a_fixed_order():
    pairs = [((1, "b"), 0), ("a", 0), (3, 0), (None, 0)]
    records = testing.run(Step(reducer=add), pairs).records
    assert [key for key, _ in records] == [None, 3, "a", (1, "b")]


@pytest.mark.parametrize("reducers", [1, 3, 8])
def test_equal_numbers_from_different_map_tasks_are_one_key(reducers):
    lines = ["1   ", "1.0 ", "True"]
    step = Step(lambda _, line: [(eval(line), 1)], add, reducers=reducers)
    assert testing.run(step, lines, split_size=5).records == [(1, 3)]


@pytest.mark.parametrize("reducers", [128, 129, 256, 257])
def test_every_key_comes_once_on_many_reducers(reducers):
    step = Step(lambda _, line: ((key, 1) for key in range(10_000)), add, reducers=reducers)
    assert Counter(testing.run(step, [""]).records) == Counter((key, 1) for key in range(10_000))
