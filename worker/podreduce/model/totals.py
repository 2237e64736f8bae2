"""What attempts count: podreduce's own statistics, and the job's counters."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from podreduce.model.base import Model
from podreduce.model.slow_paths import SlowPath

MAX_COUNTERS = 120
MAX_COUNTER_NAME = 128
COUNTER_RANGE = range(-(2**63), 2**63)
"""The API server holds integers in 64 bits."""

Count = Annotated[int, Field(ge=COUNTER_RANGE.start, le=COUNTER_RANGE.stop - 1)]
CounterName = Annotated[str, Field(max_length=MAX_COUNTER_NAME)]


class Stat(StrEnum):
    INPUT_RECORDS = "inputRecords"
    BAD_RECORDS = "badRecords"
    LOCAL_BYTES = "localBytes"
    """Input read from a datanode on the worker's node, which held the block."""
    REMOTE_BYTES = "remoteBytes"
    """Other input read from HDFS."""
    INPUT_BYTES = "inputBytes"
    """Input read from any storage."""
    INTERMEDIATE_RECORDS_READ = "intermediateRecordsRead"
    """This and the next are the part of the input that earlier steps had stored."""
    INTERMEDIATE_BYTES_READ = "intermediateBytesRead"
    INTERMEDIATE_RECORDS_WRITTEN = "intermediateRecordsWritten"
    INTERMEDIATE_BYTES_WRITTEN = "intermediateBytesWritten"
    SPILLED_BYTES = "spilledBytes"
    SHUFFLE_RECORDS_WRITTEN = "shuffleRecordsWritten"
    SHUFFLE_RECORDS_READ = "shuffleRecordsRead"
    SHUFFLE_BYTES = "shuffleBytes"
    """Counted by reducers, so it is also the size of their partition."""
    OUTPUT_RECORDS = "outputRecords"
    OUTPUT_BYTES = "outputBytes"
    STAGED_FILES = "stagedFiles"
    """Parts and lists of bad records. The commit must find as many in the attempts' manifests."""
    NODE_LOCAL = "nodeLocal"
    """This and the next two count map tasks. The JobTracker adds them."""
    RACK_LOCAL = "rackLocal"
    OFF_RACK = "offRack"


class Totals(Model):
    stats: dict[Stat | SlowPath, Count] = Field(default={})
    counters: dict[CounterName, Count] = Field(default={}, max_length=MAX_COUNTERS)


def add_totals(parts: Iterable[Totals]) -> Totals:
    """The sum, unchecked: it may be past the limits that `exceeds_limits` tests."""
    stats: Counter[Stat | SlowPath] = Counter()
    counters: Counter[str] = Counter()
    for part in parts:
        stats.update(part.stats)
        counters.update(part.counters)
    return Totals.model_construct(stats=dict(stats), counters=dict(counters))


def exceeds_limits(totals: Totals) -> str | None:
    if len(totals.counters) > MAX_COUNTERS:
        return f"the job has more than {MAX_COUNTERS} counters"
    for name, count in (*totals.counters.items(), *totals.stats.items()):
        if len(name) > MAX_COUNTER_NAME:
            return f"counter {name[:40]!r}... has a name of over {MAX_COUNTER_NAME} characters"
        if count not in COUNTER_RANGE:
            return f"counter {name!r} does not fit in 64 bits"
    return None
