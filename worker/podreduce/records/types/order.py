"""The order of a table's columns, and of the fields inside them, whichever record comes first.

Records that all have the same fields in the same order keep it. Otherwise the fields go by name.
Either way, merging the orders in stages gives what merging them all at once would.
"""

import re
from collections.abc import Iterable
from itertools import chain, takewhile

_KEY_COLUMN = re.compile(r"key(_\d+)?")


def merged_order(orders: Iterable[Iterable[str]]) -> list[str]:
    """Each name once. A key's columns come first, whether or not every record has them."""
    distinct = set(map(tuple, orders))
    if len(distinct) == 1:
        return list(distinct.pop())
    keys = {name for order in distinct for name in takewhile(_KEY_COLUMN.fullmatch, order)}
    rests = {tuple(name for name in order if name not in keys) for order in distinct} - {()}
    rest = rests.pop() if len(rests) == 1 else _by_name(chain.from_iterable(rests))
    return [*_by_name(keys), *rest]


def _by_name(names: Iterable[str]) -> list[str]:
    """With `value_2` before `value_10`."""
    return sorted(
        set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(9), name), name)
    )
