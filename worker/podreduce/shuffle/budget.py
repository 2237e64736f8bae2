"""How a slot's memory is shared out, and what a batch costs of the shuffle's share."""

import pyarrow as pa

from podreduce.model.quantity import GIB, KIB, MIB
from podreduce.records.arrays import Rows
from podreduce.records.batches import row_sizes

_INTERPRETER = 80 * MIB
BYTES_TO_SORT_A_ROW = 80
_BYTES_TO_PARTITION_A_ROW = 24
_BYTES_TO_HOLD_A_BATCH = 2 * KIB
BYTES_TO_SORT_IN_PYTHON = 400
"""What a row costs on top, if its key has to become a Python object."""


def shuffle_memory(slot_memory: int) -> int:
    """Half of what the interpreter leaves. The rest is for the job's code and the allocators.

    The cap keeps a buffer's strings within Arrow's 32-bit offsets.
    """
    return min(max((slot_memory - _INTERPRETER) // 2, 8 * MIB), GIB)


def weight(batch: pa.RecordBatch) -> int:
    """The most memory that a batch takes while it is buffered and sorted."""
    return weight_of_rows(batch.num_rows, batch.nbytes)


def weight_of_rows(rows: int, size: int) -> int:
    """The rows are copied to be joined or partitioned, but that copy is gone before the sort."""
    extra = max(size + _BYTES_TO_PARTITION_A_ROW * rows, BYTES_TO_SORT_A_ROW * rows)
    return int(size + extra + _BYTES_TO_HOLD_A_BATCH)


def row_weights(batch: pa.RecordBatch) -> Rows:
    sizes = row_sizes(batch)
    sizes += (sizes + _BYTES_TO_PARTITION_A_ROW).clip(BYTES_TO_SORT_A_ROW)
    return sizes
