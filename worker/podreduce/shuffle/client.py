"""One request for a partition: to a shuffle server, or to what a worker left in staging."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase, BufferedReader, FileIO
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple
from weakref import finalize

from podreduce.model.orders import parse_staged
from podreduce.shuffle.frames import write_fully
from podreduce.shuffle.handover import ENTRY, Entry
from podreduce.shuffle.index import DamagedIndexError
from podreduce.shuffle.protocol import (
    END,
    MAX_LINE,
    Offer,
    Refusal,
    Request,
    decode_answer,
    encode,
    token_line,
)
from podreduce.shuffle.scratch import writing_to
from podreduce.storage.staging.handovers import Handovers
from podreduce.storage.streams import FileChangedError, FileInfo

_SILENCE_SECONDS = 5.0
_COPY_BYTES = 2**18


class SourceError(Exception):
    """The server can't be reached, closed the connection or refused."""


class RefusedError(SourceError):
    """The source refused the request, so a retry can't help."""


class Share(NamedTuple):
    """One map's share of the partition, whole and ready to read."""

    offer: Offer
    copy: "Copy | None"
    """The file that the offer's frames point into, unless it is the map's own."""


class Copy:
    """A nameless scratch file, which lasts as long as a share refers to it.

    A map's share is copied whole before any of it is read. So a server that dies midway leaves
    nothing to take back, and a reducer that is busy sorting doesn't hold up the network.
    """

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        with writing_to(scratch):
            self.file: FileIO = TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115
        finalize(self, self.file.close)
        self.size = 0

    def append(self, data: memoryview) -> None:
        with writing_to(self._scratch):
            write_fully(self.file, data)
        self.size += len(data)


class Call:
    def __init__(self, address: str, token: str, request: Request, scratch: Path) -> None:
        self._address = address
        self._token = token
        self._request = request
        self._scratch = scratch
        self._connection: socket.socket | None = None

    def shares(self) -> Iterator[Share]:
        host, _, port = self._address.rpartition(":")
        host = host.strip("[]")
        try:
            with socket.create_connection((host, int(port)), _SILENCE_SECONDS) as link:
                self._connection = link
                link.settimeout(self._request.wait + _SILENCE_SECONDS)
                link.sendall(token_line(self._token, host) + encode(self._request))
                with link.makefile("rb") as reader:
                    yield from self._read(reader)
        except OSError as error:
            raise SourceError(error.strerror or str(error)) from None

    def hang_up(self) -> None:
        """Ends the call from another thread."""
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def _read(self, reader: BufferedReader) -> Iterator[Share]:
        copy = None
        while (line := reader.readline(MAX_LINE)) != END:
            offer = _parse(line)
            if self._request.in_place or not offer.frames:
                yield Share(offer, None)
                continue
            copy = copy or Copy(self._scratch)
            sizes = [size for _, size in offer.frames]
            frames = list(zip(accumulate(sizes, initial=copy.size), sizes, strict=False))
            _download(reader, copy, sum(sizes))
            yield Share(offer._replace(frames=frames), copy)


class StagingCall:
    """Gives all that a retired worker's handovers hold for the partition."""

    def __init__(self, source: str, handovers: Handovers, partition: int, scratch: Path) -> None:
        self._worker, self._count = parse_staged(source)
        self._handovers = handovers
        self._partition = partition
        self._scratch = scratch
        self._has_hung_up = False

    def shares(self) -> Iterator[Share]:
        for number in range(self._count):
            if self._has_hung_up:
                raise SourceError("the fetch was cancelled")
            try:
                yield from self._read(self._handovers.find(self._worker, number))
            except (FileNotFoundError, FileChangedError, DamagedIndexError) as error:
                raise RefusedError(str(error)) from None

    def hang_up(self) -> None:
        self._has_hung_up = True

    def _read(self, file: FileInfo) -> Iterator[Share]:
        with self._open(file, file.size - ENTRY.size * (self._partition + 1), ENTRY.size) as reader:
            entry = Entry(*ENTRY.unpack(reader.read(ENTRY.size)))
        copy, size = Copy(self._scratch), entry.frame_bytes + entry.offer_bytes
        with self._open(file, entry.start, size) as reader:
            _download(reader, copy, size)
        encoded = os.pread(copy.file.fileno(), entry.offer_bytes, entry.frame_bytes)
        return (Share(offer, copy) for offer in entry.read_offers(encoded, self._partition))

    def _open(self, file: FileInfo, start: int, size: int) -> BufferedIOBase:
        if not 0 <= start < start + size <= file.size:
            raise DamagedIndexError("its index points outside the file")
        return self._handovers.open(file, start, size)


def _parse(line: bytes) -> Offer:
    try:
        answer = decode_answer(line)
    except (ValueError, TypeError):
        raise SourceError("its response is truncated or damaged") from None
    if isinstance(answer, Refusal):
        raise RefusedError(answer.error)
    return answer


def _download(reader: BufferedIOBase, copy: Copy, size: int) -> None:
    space = memoryview(bytearray(min(size, _COPY_BYTES)))
    while size:
        count = reader.readinto(space[:size])
        if not count:
            raise SourceError("its response is truncated")
        copy.append(space[:count])
        size -= count
