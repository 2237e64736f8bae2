"""Reads what pyarrow doesn't expose of an ORC file: its stripes, streams and statistics.

They are Protocol Buffers messages, whose field numbers are those of ORC's `orc_proto.proto`.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import cramjam
import pyarrow.orc

from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import InputFile

_JAVA_WRITER, _JULIAN_CALENDAR = 0, 1
_ZLIB, _SNAPPY, _LZO, _LZ4 = 1, 2, 3, 4


class Message:
    def __init__(self, data: bytes) -> None:
        self._fields = defaultdict[int, list[Any]](list)
        position = 0
        while position < len(data):
            tag, position = read_varint(data, position)
            value: int | bytes
            if tag & 7 == 0:
                value, position = read_varint(data, position)
            else:
                fixed = {1: 8, 5: 4}.get(tag & 7)
                size, position = (fixed, position) if fixed else read_varint(data, position)
                value, position = data[position : position + size], position + size
            self._fields[tag >> 3].append(value)

    def get(self, number: int, default: Any = None) -> Any:
        return self._fields.get(number, [default])[-1]

    def message(self, number: int) -> "Message":
        return Message(self.get(number, b""))

    def repeated(self, number: int) -> list[Any]:
        return self._fields[number]


class Stripe(NamedTuple):
    number: int
    span: range
    footer_size: int
    rows: range


class Stream(NamedTuple):
    column: int
    kind: int
    span: range


class Footer:
    def __init__(self, file: InputFile, orc: pyarrow.orc.ORCFile) -> None:
        tail = Message(orc.reader.serialized_file_tail())
        script, footer = tail.message(1), tail.message(2)
        self._file, self._codec = file, script.get(2, 0)
        if self._codec == _LZO:
            raise MalformedError("it is compressed with LZO, which podreduce can't read")
        self.block_size: int = script.get(3, 0) if self._codec else 0
        self.writer_version: int = script.get(6, 0)
        self.is_from_java = footer.get(9, _JAVA_WRITER) == _JAVA_WRITER
        calendar = footer.get(11, 0)
        self.is_julian = calendar == _JULIAN_CALENDAR or (self.is_from_java and not calendar)
        self.is_encrypted = bool(footer.message(10).repeated(3))
        self.types = list(map(Message, footer.repeated(4)))
        """Of the root and of every column, nested ones too, each before those inside it."""
        end = file.size - 1 - tail.get(4, 0) - script.get(1, 0)
        self._statistics = range(end - script.get(5, 0), end)
        self.stripes, row = list[Stripe](), 0
        for number, stripe in enumerate(map(Message, footer.repeated(3))):
            start, index, data, own, rows = (stripe.get(field, 0) for field in range(1, 6))
            span = range(start, start + index + data + own)
            self.stripes.append(Stripe(number, span, own, range(row, row := row + rows)))

    def statistics(self, stripe: Stripe) -> list[bytes]:
        """A message for each column, or none at all."""
        own = self._stripe_statistics[stripe.number : stripe.number + 1]
        return Message(own[0]).repeated(1) if own else []

    def streams(self, stripe: Stripe) -> tuple[list[Stream], list[int]]:
        """The stripe's streams, and the number of entries in each column's dictionary."""
        footer = self.read(stripe.span[-stripe.footer_size :])
        listed = list(map(Message, footer.repeated(1)))
        starts = list(accumulate((own.get(3, 0) for own in listed), initial=stripe.span.start))
        streams = [
            Stream(own.get(2, 0), own.get(1, 0), range(*starts[number : number + 2]))
            for number, own in enumerate(listed)
        ]
        return streams, [Message(encoding).get(2, 0) for encoding in footer.repeated(2)]

    def read(self, span: range) -> Message:
        data = self._file.read(span.start, len(span))
        try:
            return Message(b"".join(self._decompressed(data)) if self._codec else data)
        except (zlib.error, cramjam.DecompressionError, IndexError) as error:
            raise OSError(f"the metadata at offset {span.start} can't be read: {error}") from None

    @cached_property
    def _stripe_statistics(self) -> list[bytes]:
        return self.read(self._statistics).repeated(1) if self._statistics else []

    def _decompressed(self, data: bytes) -> Iterator[Any]:
        position = 0
        while position < len(data):
            size, is_plain = divmod(int.from_bytes(data[position : position + 3], "little"), 2)
            block = data[position + 3 : (position := position + 3 + size)]
            if is_plain:
                yield block
            elif self._codec == _ZLIB:
                yield zlib.decompress(block, -zlib.MAX_WBITS)
            elif self._codec == _SNAPPY:
                yield cramjam.snappy.decompress_raw(block)
            elif self._codec == _LZ4:
                room = bytearray(self.block_size)
                yield room[: cramjam.lz4.decompress_block_into(block, room, self.block_size)]
            else:
                yield cramjam.zstd.decompress(block)


def signed(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[position]) >= 0x80:
        number, shift, position = number | (byte & 0x7F) << shift, shift + 7, position + 1
    return number | byte << shift, position + 1
