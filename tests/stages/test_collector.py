"""Every pair arrives as it was yielded, whichever loop collects it."""

import copy
import pickle
import random
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

import pytest

from podreduce import Step, testing
from podreduce.model import slow_paths
from podreduce.records.batches import concat_batches
from podreduce.records.types.lossless import PICKLED, from_python, to_python
from podreduce.stages.blame import UsageError
from podreduce.stages.functions import collector
from podreduce.stages.functions.collector import Collector


@dataclass
class Sale:
    item: object
    amount: object = 1.5


@dataclass
class Refund(Sale):
    pass


@dataclass(frozen=True)
class Frozen:
    item: object


@dataclass(slots=True)
class Slotted(Sale):
    note: str = "kept"


@dataclass
class Forgetful:
    item: object
    cache: str = field(default="", repr=False)

    def __getstate__(self):
        return {"item": self.item, "cache": "dropped"}


class Point(NamedTuple):
    x: object
    y: int = 0


class Name(StrEnum):
    ITEM = "item"


SHAPES = [
    lambda leaf: leaf,
    lambda leaf: (leaf, 1),
    lambda leaf: (leaf, 1, 2),
    lambda leaf: {"item": leaf, "amount": 1.5},
    lambda leaf: {"amount": 1.5, "item": leaf},
    lambda leaf: {Name.ITEM: leaf, "amount": 1.5},
    lambda leaf: {"it'em\"{}": {"inner": (leaf,)}},
    lambda leaf: ("tag", Sale(leaf)),
    *(Sale, Refund, Frozen, Slotted, Forgetful, Point),
]
LEAVES = [
    1,
    True,
    1.0,
    None,
    "a",
    "é" * 200,
    "\ud800",
    b"a",
    2**70,
    Decimal("1.50"),
    [1],
    Name.ITEM,
]


def collected(pairs):
    return concat_batches(list(Collector(from_python).batches(iter(pairs))))


@pytest.mark.parametrize("seed", range(60))
def test_pairs_survive_changes_of_shape_and_type(seed):
    chance, pairs = random.Random(seed), []
    parts = [chance.choice(own) for own in (SHAPES, LEAVES, SHAPES, LEAVES)]
    for _ in range(300):
        now = parts if chance.random() < 0.5 else list(parts)  # The change lasts, or doesn't.
        if chance.random() < 0.03:
            now[place] = chance.choice(LEAVES if (place := chance.randrange(4)) % 2 else SHAPES)
        pairs.append((now[0](now[1]), now[2](now[3])))
    batch, expected = collected(pairs), [pickle.loads(pickle.dumps(pair)) for pair in pairs]
    assert repr(list(zip(*map(to_python, batch.columns), strict=True))) == repr(expected)


@pytest.mark.parametrize("make", [Sale, lambda item: {"outer": {"item": item}}])
def test_a_value_is_kept_as_it_was_when_yielded(make):
    expected = []

    def pairs():
        value = make(0)
        fields = vars(value) if make is Sale else value["outer"]
        for number in range(100):
            fields["item"] = items = [] if number % 40 == 39 else number
            expected.append(copy.deepcopy(value))
            yield number, value
            if items == []:
                items.append("too late")

    assert to_python(collected(pairs())["value"]) == expected


@pytest.mark.parametrize("cls", [Sale, Frozen, Point])
def test_flat_objects_are_not_pickled_one_by_one(cls):
    assert collected([("k", cls(number)) for number in range(100)])["value"].type != PICKLED


def test_an_object_may_refer_to_itself():
    sale = Sale(None)
    sale.item = [sale]
    assert all(own.item[0] is own for own in to_python(collected([(1, sale)] * 40)["value"]))


def test_a_named_tuple_is_a_key_that_equals_the_plain_tuple():
    def mapper(_, line):
        return [(Point(n % 2) if line == "named" else (n % 2, 0), Sale(n)) for n in range(40)]

    step = Step(mapper, lambda key, sales: [(tuple(key), sum(s.item for s in sales))], reducers=3)
    result = testing.run(step, ["named", "plain"], split_size=6)
    assert sorted(result.records) == [((0, 0), 760), ((1, 0), 800)]


def test_one_odd_pair_does_not_slow_down_the_later_ones(monkeypatch):
    monkeypatch.setattr(collector, "_MAX_PAIRS", 50)
    slow_paths.taken.clear()
    pairs = [("k", 1)] * 100 + [("k", [1])] + [("k", 1), ("k", 2.5)] * 500
    assert len(collected(pairs)) == len(pairs)
    assert slow_paths.taken == {slow_paths.SlowPath.UNEVEN_PAIRS: 50}


@pytest.mark.parametrize("odd", [b"\x05\x01", {5: "a", 1: "b"}, range(2)], ids=repr)
def test_only_a_tuple_or_a_list_is_a_pair_however_late_it_comes(odd):
    with pytest.raises(UsageError, match="not a key and a value"):
        collected([(5, 1)] * 100 + [odd])


class Labelled(tuple):
    _fields = ("x",)


def test_a_tuple_keeps_its_attributes():
    value = Labelled([1])
    value.label = "kept"
    assert {own.label for own in to_python(collected([(1, value)] * 40)["value"])} == {"kept"}
