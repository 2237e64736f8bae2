"""Measures the CPU and memory of a worker's container, whose processes are all that /proc shows."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from podreduce.model.quantity import KIB
from podreduce.model.usage import MAX_AMOUNT, Usage

SAMPLE_SECONDS = 0.25
# Places in /proc/PID/stat, after the command's name. The times include those of ended children.
_SESSION, _TIMES = 3, slice(11, 15)
_MEMORY = re.compile(rb"^(VmHWM|VmRSS):\s*(\d+) kB", re.MULTILINE)


class Meter:
    def __init__(self, processes: Path = Path("/proc")) -> None:
        self._processes = processes
        self._usage = Usage()
        self._sampled_at = time.monotonic() - SAMPLE_SECONDS

    def read(self) -> Usage:
        now = time.monotonic()
        seconds = now - self._sampled_at
        # A small job may be over before a second sample is due, and the first saw no slot.
        if seconds >= SAMPLE_SECONDS or not self._usage.peak_slot_memory:
            self._sampled_at, self._usage = now, self._usage.at_least(self._sample(seconds))
        return self._usage

    def _sample(self, seconds: float) -> Usage:
        ticks = peak = 0
        resident: Counter[int] = Counter()
        for process in self._processes.glob("[0-9]*"):
            with suppress(OSError):  # It has just ended.
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                ticks += sum(map(int, fields[_TIMES]))
                memory = dict(_MEMORY.findall((process / "status").read_bytes()))
                # Each slot is a session of its own.
                resident[session := int(fields[_SESSION])] += KIB * int(memory.get(b"VmRSS", 0))
                if session != os.getsid(0):
                    peak = max(peak, resident[session], KIB * int(memory.get(b"VmHWM", 0)))
        byte_seconds = self._usage.memory_byte_seconds_used + resident.total() * seconds
        return Usage.model_construct(
            cpu_seconds_used=ticks / os.sysconf("SC_CLK_TCK"),
            memory_byte_seconds_used=round(min(byte_seconds, MAX_AMOUNT)),
            peak_slot_memory=peak,
            peak_worker_memory=max(peak, resident.total()),
        )
