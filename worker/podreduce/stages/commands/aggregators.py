"""Hadoop's `aggregate` reducer: the key `LongValueSum:apples` sums its values under `apples`."""

import math
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import pyarrow as pa

from podreduce.formats.sequencefile.java_text import java_float
from podreduce.model.errors import JobError, Reason
from podreduce.records.shape import VALUE, pairs
from podreduce.shuffle.groups import Groups
from podreduce.stages.blame import show
from podreduce.stages.stage import Batches

_JAVA_ORDER = bytes([*range(0xEE), 0xFE, 0xFF, *range(0xEE, 0xFE)])
"""Java compares UTF-16, where characters of four bytes come before those that start EE or EF."""


class Aggregator(ABC):
    @abstractmethod
    def add(self, values: list[bytes]) -> None: ...

    @abstractmethod
    def result(self) -> bytes: ...

    def combined(self) -> Iterable[bytes]:
        """Values that stand for all of those added so far."""
        return [self.result()]


class _Fold(Aggregator):
    """Keeps one value, which stands for all so far."""

    def __init__(
        self, parse: Callable[[bytes], Any], fold: Callable[..., Any], spell: Callable[[Any], bytes]
    ) -> None:
        self._parse, self._fold, self._spell = parse, fold, spell
        self._held: list[Any] = []

    def add(self, values: list[bytes]) -> None:
        self._held = [self._fold([*self._held, *map(self._parse, values)])]

    def result(self) -> bytes:
        return self._spell(self._held[0])


class _Distinct(Aggregator):
    def __init__(self) -> None:
        self._seen: dict[bytes, None] = {}

    def add(self, values: list[bytes]) -> None:
        self._seen.update(dict.fromkeys(values))

    def result(self) -> bytes:
        return b"%d" % len(self._seen)

    def combined(self) -> Iterable[bytes]:
        return self._seen


class _Histogram(Aggregator):
    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()

    def add(self, values: list[bytes]) -> None:
        for value, times in Counter(values).items():
            item, _, count = value.rpartition(b"\t") if b"\t" in value else (value, b"", b"1")
            self._counts[item] += int(count) * times

    def result(self) -> bytes:
        counts = sorted(self._counts.values())
        mean = sum(counts) / len(counts)
        squares = _add_in_order((count - mean) * (count - mean) for count in counts)
        spread = java_float(mean), java_float(math.sqrt(squares / len(counts)))
        ranks = len(counts), counts[0], counts[len(counts) // 2], counts[-1]
        return b"%d\t%d\t%d\t%d\t%b\t%b" % (*ranks, *spread)

    def combined(self) -> Iterable[bytes]:
        return (b"%b\t%d" % entry for entry in self._counts.items())


def _add_in_order(numbers: Iterable[float]) -> float:
    """As Java does. Python's `sum` makes up for rounding errors, and so gives other digits."""
    return reduce(operator.add, numbers, 0.0)


_IN_JAVA_ORDER = operator.methodcaller("translate", _JAVA_ORDER)
AGGREGATORS: dict[str, Callable[[], Aggregator]] = {
    "LongValueSum": partial(_Fold, int, sum, b"%d".__mod__),
    "LongValueMax": partial(_Fold, int, max, b"%d".__mod__),
    "LongValueMin": partial(_Fold, int, min, b"%d".__mod__),
    "DoubleValueSum": partial(_Fold, float, _add_in_order, java_float),
    "StringValueMax": partial(_Fold, bytes, partial(max, key=_IN_JAVA_ORDER), bytes),
    "StringValueMin": partial(_Fold, bytes, partial(min, key=_IN_JAVA_ORDER), bytes),
    "UniqValueCount": _Distinct,
    "ValueHistogram": _Histogram,
}
_BY_PREFIX = {name.lower().encode(): make for name, make in AGGREGATORS.items()}


def reduce_aggregates(groups: Iterator[Groups]) -> Batches:
    for done in _aggregated(groups):
        yield _batch([(key.partition(b":")[2], aggregator.result()) for key, aggregator in done])


def combine_aggregates(groups: Iterator[Groups]) -> Batches:
    for done in _aggregated(groups):
        yield _batch([(key, value) for key, aggregator in done for value in aggregator.combined()])


def _aggregated(groups: Iterator[Groups]) -> Iterator[list[tuple[bytes, Aggregator]]]:
    unfinished: Aggregator | None = None
    for some in groups:
        values = some.column(VALUE).fill_null(b"").to_pylist()
        spans = pairwise([*some.starts.tolist(), some.size])
        done = []
        for key, (start, end) in zip(some.keys.to_pylist(), spans, strict=True):
            aggregator = unfinished or _aggregator_for(key)
            try:
                aggregator.add(values[start:end])
            except ValueError as error:
                message = f"aggregate needs numbers under the key {show(key)}: {error}"
                raise JobError(Reason.TASK_FAILED, message) from None
            done.append((key, aggregator))
        unfinished = aggregator if some.more else None
        if not some.more:
            yield done


def _aggregator_for(key: bytes) -> Aggregator:
    prefix, colon, _ = key.partition(b":")
    if not colon or prefix.lower() not in _BY_PREFIX:
        raise JobError(
            Reason.TASK_FAILED,
            f"aggregate takes keys such as LongValueSum:apples, but got {show(key)}. "
            f"It has {', '.join(AGGREGATORS)}",
        )
    return _BY_PREFIX[prefix.lower()]()


def _batch(records: list[tuple[bytes, bytes]]) -> pa.RecordBatch:
    keys, values = zip(*records, strict=True)
    return pairs(pa.array(keys, pa.binary()), pa.array(values, pa.binary()))
