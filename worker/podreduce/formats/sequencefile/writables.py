"""Hadoop's common Writables, as Python values."""

import io
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from podreduce.formats.faults import MalformedError
from podreduce.formats.sequencefile.java_text import java_float

_PACKAGE = "org.apache.hadoop.io."
_ONE_BYTE = -112
"""A variable-length integer from this to 127 is its own byte. A lower byte gives sign and size."""

Decoder = Callable[[bytes], Any]


def read_vint(read: Callable[[int], bytes]) -> int:
    (first,) = struct.unpack("b", read(1))
    if first >= _ONE_BYTE:
        return int(first)
    is_negative, size = divmod(_ONE_BYTE - 1 - first, 8)
    number = int.from_bytes(read(size + 1))
    return ~number if is_negative else number


def _text_bytes(data: bytes) -> bytes:
    """Drops the length in front, which the record gives anyway."""
    return data[1:] if data[0] < 0x80 else data[256 + _ONE_BYTE + 1 - data[0] :]


def _number(code: str) -> Decoder:
    unpack = struct.Struct(f">{code}").unpack
    return lambda data: unpack(data)[0]


_DECODERS: dict[str, Decoder] = {
    "Text": lambda data: _text_bytes(data).decode(),
    "BytesWritable": lambda data: data[4:],
    "NullWritable": lambda _: None,
    "BooleanWritable": _number("?"),
    "ByteWritable": _number("b"),
    "ShortWritable": _number("h"),
    "IntWritable": _number("i"),
    "LongWritable": _number("q"),
    "FloatWritable": _number("f"),
    "DoubleWritable": _number("d"),
    "VIntWritable": lambda data: read_vint(io.BytesIO(data).read),
    "VLongWritable": lambda data: read_vint(io.BytesIO(data).read),
}

_AS_JAVA_PRINTS: dict[str, Decoder] = {
    "Text": _text_bytes,
    "NullWritable": lambda _: b"(null)",
    "BooleanWritable": lambda data: b"true" if data[0] else b"false",
    "FloatWritable": lambda data: java_float(np.frombuffer(data, ">f4")[0]),
    "DoubleWritable": lambda data: java_float(_DECODERS["DoubleWritable"](data)),
}


def decoder_of(java_class: str, *, for_command: bool, hex_bytes: bool) -> Decoder:
    """A command expects what Hadoop would send it."""
    name = java_class.removeprefix(_PACKAGE)
    if name not in _DECODERS:
        raise MalformedError(f"it holds {java_class}, but only {', '.join(_DECODERS)} can be read")
    if hex_bytes and name == "BytesWritable":
        return lambda data: data[4:].hex(" ")
    return _AS_JAVA_PRINTS[name] if for_command and name in _AS_JAVA_PRINTS else _DECODERS[name]
