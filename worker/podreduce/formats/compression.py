"""Codecs, as streams in both directions, so that memory is bounded whatever the ratio."""

import bz2
import io
import lzma
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from podreduce.formats.faults import MalformedError
from podreduce.formats.input_file import as_file

_SUFFIXES = {
    "gzip": ".gz",
    "bzip2": ".bz2",
    "zstd": ".zst",
    "lz4": ".lz4",
    "xz": ".xz",
    "zlib": ".deflate",
    "snappy": ".snappy",
}
_CODECS = {suffix: codec for codec, suffix in _SUFFIXES.items()} | {
    ".zstd": "zstd",
    ".gzip": "gzip",
}

_GZIP_MAGIC = b"\x1f\x8b"
_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_LZ4_FRAME_HEADER = _LZ4_MAGIC + b"\x60\x70\x73"
"""Opens a frame of independent blocks of up to 4 MiB, with no checksums."""
_LARGEST_HADOOP_BLOCK = 2**28


def codec_of(url: str) -> str | None:
    return _CODECS.get(url[url.rfind(".") :].lower())


def decompress(codec: str, reads: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The unpacked stream, about `size` bytes at a time. Members may be concatenated."""
    reads = iter(reads)
    first = next(reads, b"")
    if not first:
        return
    packed = as_file(chain([first], reads))
    try:
        if codec == "snappy" or (codec == "lz4" and first[0] == 0):
            yield from _hadoop_blocks(codec, packed)
        elif codec in ("bzip2", "xz"):
            yield from _members(codec, packed, size)
        elif codec == "gzip" and first.startswith(_GZIP_MAGIC):  # Twice as fast as Arrow's.
            yield from iter(partial(igzip.IGzipFile(fileobj=packed, mode="rb").read, size), b"")
        else:
            stream = pa.CompressedInputStream(packed, "gzip" if codec == "zlib" else codec)
            yield from iter(partial(stream.read, size), b"")
    except (OSError, EOFError, lzma.LZMAError, isal_zlib.error, pa.ArrowException) as error:
        raise MalformedError(f"it is damaged, truncated, or not {codec} data ({error})") from None


def suffix_of(codec: str | None) -> str:
    return _SUFFIXES.get(codec or "", "")


def compressing(codec: str | None, file: Any) -> AbstractContextManager[Any]:
    """A file that packs what is written to it into `file`."""
    stream: AbstractContextManager[Any]
    match codec:
        case None | "none":
            return nullcontext(file)
        case "gzip":
            # zlib takes six times as long to save up to a tenth.
            stream = igzip.IGzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0)
        case "bzip2":
            return bz2.BZ2File(file, "wb")
        case "xz":
            return lzma.LZMAFile(file, "wb", preset=1)  # The default needs 94 MiB of memory.
        case _:
            stream = pa.CompressedOutputStream(file, codec)
    return stream


def _members(codec: str, packed: io.BufferedReader, size: int) -> Iterator[bytes]:
    """`BZ2File` and `LZMAFile` would take a damaged later member for the end of the file."""
    rest = b""
    while data := rest or packed.read1():
        unpacker = bz2.BZ2Decompressor() if codec == "bzip2" else lzma.LZMADecompressor()
        yield unpacker.decompress(data, size)
        while not unpacker.eof:
            data = packed.read(size // 8 + 1) if unpacker.needs_input else b""
            if unpacker.needs_input and not data:
                raise EOFError("it ends in the middle of the compressed data")
            yield unpacker.decompress(data, size)
        rest = unpacker.unused_data


def _hadoop_blocks(codec: str, packed: io.BufferedReader) -> Iterator[bytes]:
    """Hadoop's framing of Snappy and LZ4: an unpacked size, then sized chunks that add up to it."""
    while packed.peek(1):
        missing = _size(packed)
        while missing > 0:
            chunk = _exactly(packed, _size(packed))
            data = _unsnap(chunk, missing) if codec == "snappy" else _unpack_lz4_block(chunk)
            missing -= len(data)
            yield data


def _unsnap(chunk: bytes, most: int) -> bytes:
    size = 0
    for place, byte in enumerate(chunk[:5]):  # It starts with its size, seven bits to a byte.
        size |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            break
    data: bytes = pa.decompress(chunk, min(size, most), "snappy", asbytes=True)
    return data


def _unpack_lz4_block(chunk: bytes) -> bytes:
    """Arrow has to be told a bare block's unpacked size, but not a frame's."""
    frame = _LZ4_FRAME_HEADER + len(chunk).to_bytes(4, "little") + chunk + bytes(4)
    data: bytes = pa.CompressedInputStream(pa.BufferReader(frame), "lz4").read()
    return data


def _size(packed: io.BufferedReader) -> int:
    size = int.from_bytes(_exactly(packed, 4))
    if size > _LARGEST_HADOOP_BLOCK:
        raise OSError(f"a block claims to have {size} bytes")
    return size


def _exactly(packed: io.BufferedReader, size: int) -> bytes:
    data = packed.read(size)
    if len(data) < size:
        raise EOFError("it ends inside a block")
    return data
