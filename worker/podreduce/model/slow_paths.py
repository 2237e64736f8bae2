"""The slower ways that some records take. Any code in a task can count them:

    SlowPath.PICKLED_RECORDS.add(len(batch))

The counts travel with the job's stats. docs/slow-paths.md has a row for each.
"""

from collections import Counter
from enum import StrEnum
from typing import Self


class SlowPath(StrEnum):
    """Each is its name in the stats, then what happened to the records and why, what the user
    can do, and the CPU seconds that it adds to a record, roughly."""

    reason: str
    remedy: str
    seconds: float

    def __new__(cls, name: str, reason: str, remedy: str, seconds: float) -> Self:
        path = str.__new__(cls, name)
        path._value_, path.reason, path.remedy, path.seconds = name, reason, remedy, seconds
        return path

    def add(self, records: int) -> None:
        taken[self] += records

    # Python functions
    UNEVEN_PAIRS = (
        "unevenPairs",
        "copied one by one, because their keys or values hold lists or differ in shape",
        "Yield tuples or dicts that always have the same fields.",
        1e-6,
    )
    UNUSUAL_JSON = (
        "unusualJsonLines",
        "parsed a second time, because they hold half of a surrogate pair",
        "Clean the input once, if it is read often.",
        2e-5,
    )

    # The shuffle
    PICKLED_RECORDS = (
        "pickledRecords",
        "pickled for the shuffle, because no column type holds their keys or values",
        "Yield numbers, text, tuples, lists or dicts, with a consistent type for each field, "
        "rather than objects or mixed types.",
        4e-6,
    )
    SORTED_IN_PYTHON = (
        "recordsSortedInPython",
        "sorted as Python objects, because their reducer's keys differ in type, or hold lists or "
        "integers of over 64 bits",
        "Yield keys of one type: a number, text, or a tuple of those.",
        2e-6,
    )
    SORTED_ON_DISK = (
        "recordsSortedOnDisk",
        "written to disk a second time, because their reducer's partition didn't fit in memory",
        "Set more `reducers` or a larger `workers.slotMemory`, unless one key has most of them.",
        1e-7,
    )

    # Table operations
    FOLDED_IN_PYTHON = (
        "valuesFoldedInPython",
        "aggregated as Python objects, because they differ in type or need over 38 digits",
        "Give the aggregated values one type, as with float(value).",
        1e-6,
    )
    OUTSIDE_THE_QUERY = (
        "recordsOutsideTheQuery",
        "read a second time, because their task's one query met a very long row, a decimal of "
        "over 18 digits, or a value that an earlier filter or join would have dropped",
        "Cast decimals to fewer digits, and use try_cast. The task's log has the query's error.",
        2e-7,
    )

    # Inputs and outputs
    IN_SMALL_FILES = (
        "recordsInSmallFiles",
        "read from many small files or row groups, each of which has a fixed cost",
        "Compact the input: a job that only reads and writes it does that.",
        2e-6,
    )
    BESIDE_ODD_ROWS = (
        "recordsBesideOddRows",
        "parsed again, because their batch has a bad record, or a blank or short row",
        "Clean the input once, if it is read often.",
        1e-6,
    )
    READ_IN_PASSES = (
        "recordsReadInPasses",
        "decoded a few columns at a time through a temporary file, to stay within memory",
        "Read fewer columns, or raise workers.slotMemory.",
        5e-6,
    )
    CHECKED_FOR_DELETES = (
        "recordsCheckedForDeletes",
        "compared in Python with an Iceberg table's equality deletes",
        "Compact the table.",
        5e-7,
    )
    WRITTEN_IN_PYTHON = (
        "valuesWrittenInPython",
        "had a value turned into text in Python, counted once for each such column",
        "Write Parquet, or convert maps, bytes, zoned times and objects to text in SQL.",
        2e-6,
    )
    WIDENED = (
        "recordsWidened",
        "written twice, because other tasks found more columns or wider types",
        "Declare the output's `columns` and `types`.",
        5e-7,
    )


taken: Counter[SlowPath] = Counter()
"""By the attempt that this process is running."""
