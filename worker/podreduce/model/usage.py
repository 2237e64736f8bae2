"""The CPU and memory that a job's pods reserved and used."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from podreduce.model.base import Model

MAX_AMOUNT = 10**18
Amount = Annotated[float, Field(ge=0, le=MAX_AMOUNT)]


class Usage(Model):
    worker_seconds: Amount = 0
    """The total time that the pods have been on nodes."""
    cpu_seconds_reserved: Amount = 0
    """Their requests of CPU, times their time on a node. Sidecars are included."""
    cpu_seconds_used: Amount = 0
    """CPU time used by all processes in the worker containers."""
    memory_byte_seconds_reserved: Amount = 0
    """Their requests of memory, times their time on a node."""
    memory_byte_seconds_used: Amount = 0
    """The worker containers' resident memory, summed over time."""
    peak_slot_memory: Amount = 0
    """The most bytes that one slot has held, with the commands that it started."""
    peak_worker_memory: Amount = 0
    """The most bytes that one worker container has held."""

    def at_least(self, other: "Usage") -> "Usage":
        """Every figure only grows, so the larger of two readings is the later."""
        return Usage.model_construct(**{k: max(v, getattr(other, k)) for k, v in self})


def add_usage(parts: Iterable[Usage]) -> Usage:
    parts, totals = list(parts), {}
    for name in Usage.model_fields:
        combine = max if name.startswith("peak_") else sum
        totals[name] = min(MAX_AMOUNT, round(combine([0, *(getattr(p, name) for p in parts)]), 2))
    return Usage(**totals)
