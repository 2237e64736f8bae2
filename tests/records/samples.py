"""Random keys of every kind, and their order written out in plain Python."""

import enum
from collections import namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

Point = namedtuple("Point", "x y")


class Level(enum.IntEnum):
    LOW = 1


class Colour(enum.StrEnum):
    RED = "a"


NOON = datetime(2024, 5, 1, 12)
EAST = timezone(timedelta(hours=2))
EDGES = [
    *(None, True, False, 0, 1, -1, 2**53, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 10**400),
    *(2**63 + 1, 2**64 - 1, 2**64, 2.0**63, 2.0**64, 1.5 * 2**63, 3 * 2**62),
    *(0.0, -0.0, 1.0, 0.5, 0.1, 2.0**53, 2.0**63, -(2.0**63), float("inf"), -float("inf")),
    *(float("nan"), -float("nan"), Decimal("NaN"), Decimal("Infinity"), Decimal(10**400)),
    *(Decimal(1), Decimal("1.00"), Decimal("0.5"), Decimal("0.1"), Decimal(2**53 + 1)),
    *(Decimal("-0.0"), Decimal("1E+2"), Decimal("1E-9"), Decimal("0E-9"), Decimal("1E-99")),
    *("", "a", "a\0", "é", "\ud800", "\ue000", "\U0001f600", "x" * 200, b"", b"a", b"\xff"),
    *(date(2024, 5, 1), date.min, NOON, datetime.max, NOON.replace(fold=1)),
    *(NOON.replace(tzinfo=UTC), NOON.replace(hour=14, tzinfo=EAST), Level.LOW, Colour.RED),
    *(time(1), timedelta(1), timedelta.max),
    *((), (None,), (1,), (1.0, "a"), (True, "a"), Point(1, "a"), ((1, 2), 3), ("k", None)),
]


def text(rng):
    prefix = rng.choice(["", "", "http://example.com/" * 5, "abcdefg"])
    return prefix + "".join(rng.choices("ab\0é", k=rng.choice([0, 1, 2, 6, 7, 8, 9, 15])))


MAKERS = {
    "small ints": lambda rng: rng.randrange(-20, 20),
    "close ints at an end": lambda rng: 2**63 - 1 - rng.randrange(30),
    "wide ints": lambda rng: (rng.randrange(-4, 4) << 61) + rng.randrange(50),
    "floats": lambda rng: rng.choice([rng.uniform(-9, 9), 2.0, 0.0, -0.0, float("nan"), -1e300]),
    "prices": lambda rng: Decimal(rng.randrange(-300, 300)).scaleb(-2),
    "long decimals": lambda rng: Decimal(rng.randrange(-9, 9) + 10 ** rng.randrange(15, 22)) / 8,
    "bools": lambda rng: rng.random() < 0.5,
    "None": lambda rng: None,
    "tuples or None": lambda rng: rng.choice([None, (rng.choice([None, 1, "a"]), None)]),
    "text": text,
    "long text": lambda rng: "p" * 150 + str(rng.randrange(500)) + "s" * rng.randrange(2) * 70,
    "bytes": lambda rng: rng.randbytes(rng.randrange(12)),
    "dates": lambda rng: date(1960, 1, 1) + timedelta(rng.randrange(9000)),
    "datetimes": lambda rng: NOON + timedelta(microseconds=rng.randrange(-99, 99)),
    "text or None": lambda rng: rng.choice([None, text(rng)]),
    "pairs": lambda rng: (rng.choice(["u", "v", "user-000001", None]), rng.randrange(30)),
    "nested": lambda rng: rng.choice([None, ((rng.randrange(3), text(rng)), rng.random() < 0.5)]),
    "edges": lambda rng: rng.choice(EDGES),
    "ragged": lambda rng: tuple(rng.choices(EDGES, k=rng.randrange(3))),
}


def order(key):
    """Sorts and compares as keys should."""
    if key is None:
        return (0,)
    if isinstance(key, int | float | Decimal):
        if key != key:
            return (2,)
        return (1, float(key) if key in (float("inf"), -float("inf")) else Fraction(key))
    if isinstance(key, datetime):
        return (7 if key.tzinfo else 6, key)
    if isinstance(key, tuple):
        return (10, tuple(map(order, key)))
    if isinstance(key, time | timedelta):
        return (8 if isinstance(key, time) else 9, key)
    return (3 if isinstance(key, str) else 4 if isinstance(key, bytes) else 5, key)
