"""Several maps' outputs in one file, arranged so that a reducer reads its share in one request.

    partition 0's frames | its offers, as JSON | partition 1's frames | ... | an entry for each

The entries are in reverse order, so a partition's is found by counting from the end of the file.
The tracker writes handovers, so this module uses no Arrow.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from podreduce.model.attempts import Attempt
from podreduce.shuffle.index import DamagedIndexError, read_listing
from podreduce.shuffle.protocol import Offer

ENTRY = struct.Struct("<QQQQ")
_PIECE_BYTES = 2**20


class Entry(NamedTuple):
    start: int
    frame_bytes: int
    offer_bytes: int
    checksum: int
    """Of the offers. Frames have their own."""

    def read_offers(self, encoded: bytes, partition: int) -> list[Offer]:
        """Their frames' starts are counted from the entry's."""
        if not encoded or zlib.crc32(encoded, partition) != self.checksum:
            raise DamagedIndexError("its index has a wrong checksum")
        return [Offer(*fields) for fields in json.loads(encoded)]


def pack_handover(folder: Path, attempts: Sequence[Attempt], partitions: int) -> Iterator[bytes]:
    paths = {attempt: folder / str(attempt) for attempt in attempts}
    entries, start = [], 0
    for partition in range(partitions):
        offers, size = [], 0
        for attempt, path in paths.items():
            with FileIO(path) as file:
                listing, frames = read_listing(file, partition), []
                for at, length in listing.frames:
                    frames.append((size, length))
                    size += length
                    for done in range(0, length, _PIECE_BYTES):
                        yield os.pread(file.fileno(), min(_PIECE_BYTES, length - done), at + done)
            offers.append(Offer(attempt.task, attempt.number, listing.digest, listing.tag, frames))
        encoded = json.dumps(offers).encode()
        yield encoded
        entries.append(ENTRY.pack(start, size, len(encoded), zlib.crc32(encoded, partition)))
        start += size + len(encoded)
    yield from reversed(entries)
