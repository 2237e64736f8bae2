"""Where readers get a file's bytes from, without fetching much more of them than they use."""

import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

from podreduce.formats.faults import Reject
from podreduce.formats.pieces import Piece
from podreduce.model.quantity import KIB, MIB
from podreduce.model.spec.inputs import InputSpec
from podreduce.storage import FileInfo, Storage

FIRST_TAIL = 1 * KIB
"""The bytes past a piece's end are usually on another node, and only the rest of a line."""
TAIL_GROWTH = 8
LARGEST_TAIL = 32 * MIB
SMALL_FILE = 1 * MIB
FILES_AHEAD = 16


class Source(ExitStack):
    """One file's bytes. Leaving its `with` block closes whatever readers are still open."""

    def __init__(self, storage: Storage, file: FileInfo, content: bytes | None = None) -> None:
        super().__init__()
        self.file = file
        self.position = 0
        """How far the latest read reached."""
        self._storage = storage
        self._content = content

    def read(self, start: int, length: int) -> bytes:
        with self._open(start, length) as reader:
            return reader.read(length)

    def reads(self, start: int, end: int, size: int) -> Iterator[bytes]:
        """From `start` on, `size` at a time: to `end` in one request, then in growing ones."""
        reads = self._reads(start, end, size)
        self.callback(reads.close)
        return reads

    def seekable(self) -> io.BufferedIOBase:
        return self.enter_context(self._open(0, 0))

    def _reads(self, start: int, end: int, size: int) -> Generator[bytes]:
        # The first tail shares the request, since the last record nearly always needs it.
        stops, tail = [end, max(start, end) + FIRST_TAIL], FIRST_TAIL
        while start < self.file.size:
            with self._open(start, min(stops[-1], self.file.size) - start) as reader:
                for stop in stops:
                    while start < min(stop, self.file.size):
                        data = reader.read(min(size, stop - start))
                        start = self.position = start + len(data)
                        yield data
            tail = min(tail * TAIL_GROWTH, LARGEST_TAIL)
            stops = [start + tail]

    def _open(self, start: int, length: int) -> io.BufferedIOBase:
        if self._content is None:
            return self._storage.open(self.file, start, length)
        reader = io.BytesIO(self._content)
        reader.seek(start)
        return reader


class Reading(NamedTuple):
    """All that a format needs in order to read one piece."""

    spec: InputSpec
    piece: Piece
    source: Source
    limit: int
    """The job's `maxRecordSize`."""
    chunk_bytes: int
    reject: Reject
    raw: bool = False
    """The records go to a command, so text needn't be valid."""

    @property
    def url(self) -> str:
        return self.piece.file.url


def sources_of(storage: Storage, pieces: Sequence[Piece]) -> Generator[Source]:
    """A source for each piece. Small files come in one request, and several at a time."""

    def fetch(piece: Piece) -> Source:
        source = Source(storage, piece.file)
        if 0 < piece.size == piece.file.size <= SMALL_FILE:
            return Source(storage, piece.file, source.read(0, piece.size))
        return source

    threads = storage.filesystem(pieces[0].file.url).parallel_calls if len(pieces) > 1 else 1
    if threads == 1:
        yield from map(fetch, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Source]] = deque()
        for piece in pieces:
            ahead.append(pool.submit(fetch, piece))
            if len(ahead) > FILES_AHEAD:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def as_file(reads: Iterable[bytes]) -> io.BufferedReader:
    """For libraries that want a file. It takes the next read only once it needs it."""
    return io.BufferedReader(_Reads(reads))


class _Reads(io.RawIOBase):
    def __init__(self, reads: Iterable[bytes]) -> None:
        self._reads = filter(None, reads)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._reads, b""))
        size = min(len(buffer), len(rest))
        buffer[:size] = rest[:size]
        self._rest = rest[size:]
        return size
