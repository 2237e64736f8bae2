"""A batch on disk or on the wire: an Arrow IPC stream of that one batch, and its checksum."""

import os
import struct
from functools import lru_cache
from io import FileIO
from types import SimpleNamespace

import pyarrow as pa
from xxhash import xxh3_64, xxh3_64_intdigest

_CHECKSUM = struct.Struct("<Q")
_MESSAGE_HEAD = struct.Struct("<iI")
"""Arrow begins a message with a marker and the size of what follows."""
_MOST_PARTS = 1024
"""That one `writev` takes."""


class DamagedFrameError(Exception):
    """The bytes are not the ones that were written."""


def write_frame(file: FileIO, batch: pa.RecordBatch, seed: int = 0) -> tuple[int, int]:
    """Returns the frame's size and checksum. Only a reader with the same seed accepts it."""
    parts: list[bytes] = []  # Arrow hands over the batch's own buffers, so nothing is copied.
    with pa.ipc.new_stream(SimpleNamespace(write=parts.append, closed=False), batch.schema) as out:
        out.write_batch(batch)
    digest = xxh3_64(seed=seed)
    for part in parts:
        digest.update(part)
    return write_fully(file, *parts, _CHECKSUM.pack(digest.intdigest())), digest.intdigest()


def read_frame(file: FileIO, start: int, size: int, seed: int = 0) -> pa.RecordBatch:
    """Reads into Arrow's own memory. Mapped pages would count against the slot all the same."""
    frame = pa.allocate_buffer(size)
    if size < _CHECKSUM.size or os.preadv(file.fileno(), [frame], start) != size:
        raise DamagedFrameError("a file is truncated")
    stream = frame.slice(0, size - _CHECKSUM.size)
    if (xxh3_64_intdigest(stream, seed),) != _CHECKSUM.unpack_from(frame, len(stream)):
        raise DamagedFrameError("a checksum is wrong")
    schema_size = _MESSAGE_HEAD.size + _MESSAGE_HEAD.unpack_from(stream)[1]
    schema = _parse_schema(stream.slice(0, schema_size).to_pybytes())
    return pa.ipc.read_record_batch(stream.slice(schema_size), schema)


def write_fully(file: FileIO, *parts: bytes | memoryview) -> int:
    """The kernel takes one large write faster than many small ones. Returns the size."""
    size, written = sum(map(len, parts)), os.writev(file.fileno(), parts[:_MOST_PARTS])
    for part in parts if written < size else ():
        rest, written = memoryview(part)[written:], max(0, written - len(part))
        while rest:
            rest = rest[file.write(rest) :]
    return size


@lru_cache(maxsize=64)
def _parse_schema(schema: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(schema))
