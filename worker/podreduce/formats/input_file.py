"""Where readers get a file's bytes from, without fetching much more of them than they use."""

import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import Any

from podreduce.formats.pieces import Piece
from podreduce.model.quantity import KIB, MIB
from podreduce.model.totals import Stat
from podreduce.storage import FileInfo, Storage

FIRST_TAIL = 1 * KIB
"""The bytes past a piece's end are usually on another node, and only the rest of a line."""
TAIL_GROWTH = 8
LARGEST_TAIL = 32 * MIB
SMALL_FILE = 1 * MIB
FILES_AHEAD = 16


class InputFile(ExitStack):
    """One file's bytes. Leaving its `with` block closes whatever readers are still open."""

    def __init__(self, storage: Storage, info: FileInfo, content: bytes | None = None) -> None:
        super().__init__()
        self.info, self.url, self.size = info, info.url, info.size
        self.position = 0
        """How far the latest read reached."""
        self.report_progress = storage.context.pulse
        self._storage, self._content = storage, content

    def read(self, start: int, length: int) -> bytes:
        with self._open(start, length) as reader:
            return reader.read(length)

    def reads(self, start: int, end: int, size: int) -> Iterator[bytes]:
        """From `start` on, `size` at a time: to `end` in one request, then in growing ones."""
        reads = self._reads(start, end, size)
        self.callback(reads.close)
        return reads

    def reads_from(self, marker: bytes, span: range, size: int) -> tuple[int, Iterator[bytes]]:
        """The first marker's offset and `reads` from there, or an offset past the span."""
        reads, held, offset = self.reads(span.start, span.stop, size), b"", span.start
        while (found := held.find(marker)) < 0:
            offset, held = offset + len(held[: -len(marker)]), held[-len(marker) :]
            if offset >= span.stop or not (data := next(reads, b"")):
                return span.stop, iter(())
            held += data
        return offset + found, chain([held[found:]], reads)

    @cached_property
    def stream(self) -> io.BufferedIOBase:
        """For random access."""
        return self.enter_context(self._open(0, 0))

    def copy_range(self, span: range, copy: io.BufferedIOBase) -> None:
        """To the same offsets in the copy, in one request."""
        copy.seek(span.start)
        with self._open(span.start, len(span)) as reader:
            for start in span[::MIB]:
                copy.write(reader.read(min(MIB, span.stop - start)))
                self.report_progress()

    def count_as_read(self, size: int) -> None:
        """For bytes that a library reads from the disk itself."""
        self._storage.traffic.count(Stat.INPUT_BYTES, size * (self._content is None))

    def _reads(self, start: int, end: int, size: int) -> Generator[bytes]:
        # The first tail shares the request, since the last record nearly always needs it.
        stops, tail = [end, max(start, end) + FIRST_TAIL], FIRST_TAIL
        while start < self.size:
            with self._open(start, min(stops[-1], self.size) - start) as reader:
                for stop in stops:
                    while start < min(stop, self.size):
                        data = reader.read(min(size, stop - start))
                        start = self.position = start + len(data)
                        yield data
            tail = min(tail * TAIL_GROWTH, LARGEST_TAIL)
            stops = [start + tail]

    def _open(self, start: int, length: int) -> io.BufferedIOBase:
        if self._content is None:
            return self._storage.open(self.info, start, length)
        reader = io.BytesIO(self._content)
        reader.seek(start)
        return reader


def open_ahead(storage: Storage, pieces: Sequence[Piece]) -> Generator[InputFile]:
    """Each piece's file. Small files come in one request, and several at a time."""

    def fetch(piece: Piece) -> InputFile:
        file = InputFile(storage, piece.file)
        if 0 < piece.size == file.size <= SMALL_FILE:
            return InputFile(storage, piece.file, file.read(0, file.size))
        return file

    threads = storage.filesystem(pieces[0].file.url).parallel_calls if len(pieces) > 1 else 1
    if threads == 1:
        yield from map(fetch, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[InputFile]] = deque()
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
