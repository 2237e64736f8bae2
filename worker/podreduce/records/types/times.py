"""Stand-ins for the dates and times that Arrow has and Python's own classes can't hold.

A value finer than a microsecond is a subclass of datetime, time or timedelta with the last three
digits in `nanosecond`. They count when it is compared, shuffled or written, but not in arithmetic.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import total_ordering
from typing import Any

import numpy as np
import pyarrow as pa

TICKS_A_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


@total_ordering
@dataclass(frozen=True, repr=False)
class FarTime:
    """A date or timestamp outside the years 1 to 9999, or the time 24:00 that databases allow.

    It can be compared and written, but not used in arithmetic.
    """

    kind: pa.DataType
    ticks: int

    def isoformat(self, sep: str = "T") -> str:
        if pa.types.is_time(self.kind):
            return "24:00:00"
        if abs(self.ticks) >= 2 ** (self.kind.bit_width - 1) - 1:  # As databases store infinity.
            return "infinity" if self.ticks > 0 else "-infinity"
        text = str(np.datetime64(self.ticks, getattr(self.kind, "unit", "D")))
        return text.replace("T", sep) + ("+00:00" if getattr(self.kind, "tz", None) else "")

    def __lt__(self, other: object) -> bool:
        if isinstance(other, FarTime) and other.kind == self.kind:
            return self.ticks < other.ticks
        return self.ticks < 0 if isinstance(other, date | time) else NotImplemented

    def __repr__(self) -> str:
        return self.isoformat(" ")

    def column(self) -> pa.Array:
        return pa.array([self.ticks], self.kind)


def nanosecond_of(value: Any) -> int:
    """pandas' Timestamp and Timedelta have these digits too."""
    return int(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0))


def with_nanosecond(value: Any, nanosecond: int) -> Any:
    """A datetime, time or timedelta of any class, with these digits in place of its own."""
    finer: Any
    if isinstance(value, timedelta):
        finer = (NanoTimedelta if nanosecond else timedelta)(
            value.days, value.seconds, value.microseconds
        )
    elif isinstance(value, datetime):
        finer = (NanoDatetime if nanosecond else datetime).combine(value.date(), value.timetz())
    else:
        finer = (NanoTime if nanosecond else time)(
            value.hour, value.minute, value.second, value.microsecond, value.tzinfo
        )
    if nanosecond:
        finer.nanosecond = nanosecond
    return finer


def in_unit(kind: pa.DataType, unit: str) -> pa.DataType:
    """The same timestamp, time or duration type, in `us` or `ns`."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp(unit, kind.tz)
    return pa.time64(unit) if pa.types.is_time(kind) else pa.duration(unit)


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, datetime | time | timedelta):
            return NotImplemented
        return compare(*((with_nanosecond(v, 0), nanosecond_of(v)) for v in (self, other)))

    return method


class _Nanoseconds:
    nanosecond = 0
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __hash__(self) -> int:
        return hash(with_nanosecond(self, 0))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return with_nanosecond, (with_nanosecond(self, 0), self.nanosecond)

    def _with_digits(self, text: str) -> str:
        """Extends the first fraction of a second in the text, or adds one."""
        if not self.nanosecond:
            return text
        digits = f"{self.nanosecond:03}"
        pattern = r"(\d:\d\d:\d\d)(\.\d{6})?"
        return re.sub(pattern, lambda at: f"{at[1]}{at[2] or '.000000'}{digits}", text, count=1)


class NanoDatetime(_Nanoseconds, datetime):
    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        text = super().isoformat(sep, timespec)
        return self._with_digits(text) if timespec == "auto" else text


class NanoTime(_Nanoseconds, time):
    def isoformat(self, timespec: str = "auto") -> str:
        text = super().isoformat(timespec)
        return self._with_digits(text) if timespec == "auto" else text


class NanoTimedelta(_Nanoseconds, timedelta):
    def __str__(self) -> str:
        return self._with_digits(super().__str__())
