"""Views of Arrow's buffers as numpy arrays, and back, without copying."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.intp]
"""Row numbers."""
Flags = NDArray[np.bool_]
Words = NDArray[np.uint64]


def is_text(kind: pa.DataType) -> bool:
    return kind.id in (pa.string().id, pa.large_string().id)


def is_bytes(kind: pa.DataType) -> bool:
    return kind.id in (pa.binary().id, pa.large_binary().id)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def is_any_list(kind: pa.DataType) -> bool:
    return is_list(kind) or bool(pa.types.is_fixed_size_list(kind))


def items_of(column: pa.Array) -> tuple[pa.Array, NDArray[Any]]:
    """The items of a column of lists or maps, where each row's start, and where the last's end."""
    if pa.types.is_fixed_size_list(column.type):
        offsets = (np.arange(len(column) + 1) + column.offset) * column.type.list_size
    else:
        offsets = view(
            column, "i8" if pa.types.is_large_list(column.type) else "i4", len(column) + 1
        )
    return column.values[offsets[0] : offsets[-1]], offsets - offsets[0]


def with_items(
    kind: pa.DataType, items: pa.Array, offsets: NDArray[Any], is_null: pa.Array
) -> pa.Array:
    """The reverse of `items_of`."""
    if pa.types.is_fixed_size_list(kind):
        return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=is_null)
    starts = from_numpy(offsets.astype(np.int64 if pa.types.is_large_list(kind) else np.int32))
    if pa.types.is_map(kind):
        return pa.MapArray.from_arrays(starts, *items.flatten(), kind, mask=is_null)
    lists = pa.LargeListArray if pa.types.is_large_list(kind) else pa.ListArray
    return lists.from_arrays(starts, items, kind, mask=is_null)


def to_numpy(column: pa.Array) -> NDArray[Any]:
    """Numbers as they are, and dates and times as integers. A null's place holds anything."""
    kind = column.type
    code = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    return view(column, f"{code}{kind.byte_width}", len(column))


def from_numpy(numbers: NDArray[Any]) -> pa.Array:
    if numbers.dtype == np.bool_:
        data = np.packbits(numbers, bitorder="little")
    else:
        data = np.ascontiguousarray(numbers)
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(data)])


def valid_rows(column: pa.Array) -> Flags:
    """True where the column is not null."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return _bits(column, column.buffers()[0])


def offsets_of(column: pa.Array) -> NDArray[Any]:
    """Where each string of a column starts in its data buffer, and where the last one ends."""
    is_large = column.type.id in (pa.large_string().id, pa.large_binary().id)
    return view(column, "i8" if is_large else "i4", len(column) + 1)


def view(column: pa.Array, dtype: DTypeLike, count: int, buffer: int = 1) -> NDArray[Any]:
    if not len(column):
        return np.zeros(count, dtype)
    return np.frombuffer(column.buffers()[buffer], dtype, column.offset + count)[column.offset :]


def _bits(column: pa.Array, bitmap: pa.Buffer) -> Flags:
    first_byte, skipped = divmod(column.offset, 8)
    data = np.frombuffer(bitmap or b"", np.uint8)[first_byte:]
    return np.unpackbits(data, count=skipped + len(column), bitorder="little")[skipped:].view(bool)
