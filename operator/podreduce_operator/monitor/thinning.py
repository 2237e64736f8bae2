"""Fits any number of attempts into a fixed number of bars.

A sample would leave a busy slot looking idle. So neighbours in a slot are joined instead, and the
attempts that a reader looks for, the failed and the slow, keep bars of their own.
"""

from collections.abc import Sequence

from podreduce_operator.monitor.record import Bar
from podreduce_operator.scheduler.instructions import Verdict

SHARE_KEPT_WHOLE = 1 / 10
"""For the slowest attempts, and again for those that were troubled or still run."""


def thin(bars: Sequence[Bar], limit: int) -> list[Bar]:
    if len(bars) <= limit:
        return list(bars)
    share = int(limit * SHARE_KEPT_WHOLE)
    by_length = sorted(bars, key=lambda bar: (bar.attempts > 1, bar.start - bar.end))
    by_trouble = sorted(by_length[share:], key=_is_ordinary)
    kept, rest, room = by_length[:share] + by_trouble[:share], by_trouble[share:], limit - 2 * share
    span = max(bar.end for bar in rest) + 1
    window = span / max(1, room // len({(bar.worker, bar.slot) for bar in rest}))
    while len(rest := _join(rest, window)) > room and window < span:
        window *= 2
    # With more slots or rounds than bars, the first workers have to stand for all.
    rest.sort(key=lambda bar: (bar.worker, bar.start))
    return kept + rest[:room]


def _is_ordinary(bar: Bar) -> bool:
    is_repeat = bar.speculative or bar.redone
    return not is_repeat and bar.outcome in (Verdict.ACCEPTED, Verdict.REVOKED)


def _join(bars: list[Bar], window: float) -> list[Bar]:
    groups: dict[tuple[object, ...], list[Bar]] = {}
    for bar in bars:
        alike = (bar.worker, bar.slot, bar.round, bar.kind, bar.outcome, bar.redone)
        groups.setdefault((*alike, bar.start // window), []).append(bar)
    return [group[0] if len(group) == 1 else _spanning(group) for group in groups.values()]


def _spanning(group: list[Bar]) -> Bar:
    return group[0]._replace(
        start=min(bar.start for bar in group),
        end=max(bar.end for bar in group),
        attempts=sum(bar.attempts for bar in group),
        locality="",
        speculative=False,
        file="",
        status="",
    )
