"""Lays attempts out by node, slot and time."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from podreduce_operator.monitor.record import Bar
from podreduce_operator.monitor.thinning import thin
from podreduce_operator.monitor.wording import describe_seconds
from podreduce_operator.scheduler.instructions import Verdict

# A screen has no room for more.
MAX_BARS = 2000
MAX_LANES = 400
MAX_TICKS = 8
MIN_WIDTH_PERCENT = 0.15
_TALLEST_LANE, _LABELLED_LANE, _FLATTEST_LANE, _HEIGHT = 26, 14, 3, 640
_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)


class Box(NamedTuple):
    bar: Bar
    lane: int
    left: float
    """In percent, as is `width`."""
    width: float


class Band(NamedTuple):
    """One node's slots."""

    node: str
    lanes: list[str]
    boxes: list[Box]


class Span(NamedTuple):
    """A stretch of time that one step had, in percent."""

    step: int
    left: float
    width: float


class Timeline(NamedTuple):
    spans: list[Span]
    bands: list[Band]
    ticks: list[tuple[float, str]]
    lane_height: int
    attempts: int
    """How many of the job's attempts it shows."""

    @property
    def is_labelled(self) -> bool:
        return self.lane_height >= _LABELLED_LANE


def lay_out(bars: Sequence[Bar]) -> Timeline | None:
    if not bars:
        return None
    lanes = set(sorted(set(map(_lane_of, bars)))[:MAX_LANES])
    bars = thin([bar for bar in bars if _lane_of(bar) in lanes], MAX_BARS)
    first, last = min(bar.start for bar in bars), max(bar.end for bar in bars)
    step = _tick_step(last - first)
    start = math.floor(first / step) * step
    span = max(last - start, step)

    def percent(seconds: float) -> float:
        return round(100 * seconds / span, 2)

    bands = []
    for node, on_node in groupby(sorted(bars, key=_drawing_order), lambda bar: bar.node):
        drawn = list(on_node)
        slots = {lane: row for row, lane in enumerate(sorted(set(map(_lane_of, drawn))))}
        boxes = [
            Box(
                bar,
                slots[_lane_of(bar)],
                min(percent(bar.start - start), 100 - MIN_WIDTH_PERCENT),
                max(percent(bar.end - bar.start), MIN_WIDTH_PERCENT),
            )
            for bar in drawn
        ]
        labels = [f"worker {worker} · slot {slot}" for worker, slot, _ in slots]
        bands.append(Band(node, labels, boxes))
    offsets = (count * step for count in range(math.ceil(0.96 * span / step)))
    spans = []
    in_order = sorted(bars, key=lambda bar: bar.round)
    for number, of_step in groupby((b for b in in_order if b.step is not None), lambda b: b.step):
        times = [time for bar in of_step for time in (bar.start, bar.end)]
        spans.append(
            Span(number or 0, percent(min(times) - start), percent(max(times) - min(times)))
        )
    return Timeline(
        spans,
        bands,
        [(percent(offset), describe_seconds(start + offset)) for offset in offsets],
        max(_FLATTEST_LANE, min(_TALLEST_LANE, _HEIGHT // len(lanes))),
        sum(bar.attempts for bar in bars),
    )


def _lane_of(bar: Bar) -> tuple[int, int, str]:
    return bar.worker, bar.slot, bar.node


def _drawing_order(bar: Bar) -> tuple[int, str, bool, bool]:
    """node2 comes before node10. Joined bars lie beneath single ones, and failures on top."""
    return len(bar.node), bar.node, bar.outcome == Verdict.FAILED, bar.attempts == 1


def _tick_step(span: float) -> float:
    least = span / MAX_TICKS
    return next((step for step in _STEPS if step >= least), 3600 * math.ceil(least / 3600))
