"""Named tuples, and objects that are nothing but their attributes, such as most dataclasses.

They can be stored as their class and their state, which is several times faster than pickling.
"""

import copyreg
import pickle
from collections import deque
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from types import NoneType
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

STRINGS = frozenset({str, bytes})
FIXED_SIZE = frozenset({int, float, bool, NoneType, Decimal, UUID, date, datetime, time, timedelta})
IMMUTABLE = FIXED_SIZE | STRINGS

_HOOKS = (
    *("__new__", "__del__", "__getattribute__", "__reduce__", "__reduce_ex__"),
    *("__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"),
)
_known: WeakKeyDictionary[type, bool] = WeakKeyDictionary()


def is_flat_object(value: Any) -> bool:
    """Whether it has a plain class, and attributes that can't change or refer back to it."""
    if (is_plain := _known.get(cls := type(value))) is None:
        is_plain = _known[cls] = _is_plain(cls)
    return is_plain and IMMUTABLE.issuperset(
        map(type, value if isinstance(value, tuple) else vars(value).values())
    )


def state_of(value: Any) -> Any:
    return tuple(value) if isinstance(value, tuple) else vars(value).copy()


def from_states(cls: type, states: Sequence[Any]) -> list[Any]:
    """As in unpickling, `__init__` isn't called."""
    if issubclass(cls, tuple):
        return list(map(tuple.__new__, repeat(cls), states))
    objects: list[Any] = list(map(object.__new__, repeat(cls, len(states))))
    deque(map(object.__setattr__, objects, repeat("__dict__"), states), 0)
    return objects


def _is_plain(cls: type) -> bool:
    """Whether pickling one of its objects would do no more than copy the state."""
    bases = cls.__mro__[:-1]
    own = {name for base in bases for name in vars(base)}
    if cls.__bases__ == (tuple,) and "_fields" in own and "__dict__" not in own:
        own -= {"__new__", "__getattribute__", "__getnewargs__"}
    elif "__dict__" not in own or any(vars(base).get("__slots__") for base in bases):
        return False
    if cls in copyreg.dispatch_table or not own.isdisjoint(_HOOKS):
        return False
    try:
        pickle.dumps(from_states(cls, [{}]))
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return True
