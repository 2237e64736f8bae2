"""A batch on disk or on the wire: an Arrow IPC stream of that one batch, and its checksum."""

import os
import struct
from functools import lru_cache
from io import FileIO

import pyarrow as pa
from xxhash import xxh3_64, xxh3_64_intdigest

_CHECKSUM = struct.Struct("<Q")
_MESSAGE_HEAD = struct.Struct("<iI")
"""Arrow begins a message with a marker and the size of what follows."""
_WORTH_STREAMING = 2**23
"""A smaller batch is copied, as the kernel takes one large write faster than many small ones."""


class DamagedFrameError(Exception):
    """The bytes are not the ones that were written."""


class _Sink:
    closed = False

    def __init__(self, file: FileIO, seed: int) -> None:
        self._file = file
        self.hash = xxh3_64(seed=seed)
        self.size = 0

    def write(self, data: bytes) -> None:
        write_fully(self._file, data)
        self.hash.update(data)
        self.size += len(data)


def write_frame(file: FileIO, batch: pa.RecordBatch, seed: int = 0) -> tuple[int, int]:
    """Returns the frame's size and checksum. Only a reader with the same seed accepts it."""
    if pa.ipc.get_record_batch_size(batch) < _WORTH_STREAMING:
        head, body = batch.schema.serialize(), batch.serialize()
        digest = xxh3_64(head, seed)
        digest.update(body)
        size, checksum = len(head) + len(body), digest.intdigest()
        write_fully(file, head, body, _CHECKSUM.pack(checksum))
    else:
        sink = _Sink(file, seed)
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        size, checksum = sink.size, sink.hash.intdigest()
        write_fully(file, _CHECKSUM.pack(checksum))
    return size + _CHECKSUM.size, checksum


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


def write_fully(file: FileIO, *parts: bytes | memoryview) -> None:
    written = os.writev(file.fileno(), parts)
    while written < sum(map(len, parts)):
        written += file.write(b"".join(parts)[written:])


@lru_cache(maxsize=64)
def _parse_schema(schema: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(schema))
