import bz2
import gzip
import lzma
import random
import re
import tarfile
import zlib

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from podreduce.formats.faults import MalformedError
from podreduce.formats.text.lines import line_blocks, split_lines
from podreduce.model.errors import JobError
from tests.formats.helpers import chunks, records, values

FOR_COMMAND = {"for_command": True}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "deflate": zlib.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def reference(data):
    lines = re.finditer(rb"([^\r\n]*)(?:\r\n|\r|\n)|([^\r\n]+)\Z", data)
    return [(line.start(), (line[1] or line[2] or b"").decode()) for line in lines]


def test_every_split_and_buffer_size(save):
    path = save("é\r\n\r\n日本\r\nz")
    for size in range(1, 17):
        for buffer in range(1, 17):
            found = records(path, split_size=size, chunk_bytes=buffer)
            assert found == [(0, "é"), (4, ""), (6, "日本"), (14, "z")]


@pytest.mark.parametrize("seed", range(30))
def test_each_line_is_read_once_in_every_form(save, seed):
    chance = random.Random(seed)
    parts = ["\n", "\r", "\r\n", "a", "é", "\x0b", "\x85", "\u2028", "word "]
    data = "".join(chance.choices(parts, k=chance.randrange(40))).encode()
    path, expected = save(data), reference(data)
    lines = [line for _, line in expected]
    for size in (1, 2, 3, 7, 20, None):
        options = {"split_size": size, "chunk_bytes": chance.randrange(1, 30)}
        assert records(path, **options) == expected
        read = list(chunks(path, **options))
        assert [line for chunk in read for line in chunk.batch()["line"].to_pylist()] == lines
        assert b"".join(chunk.lines() for chunk in read).decode().split("\n")[:-1] == lines


def test_a_bom_is_dropped_only_at_the_top(save):
    path = save("\ufeffa\n\ufeffb\n")
    for size in range(1, 11):
        assert records(path, split_size=size) == [(0, "a"), (5, "\ufeffb")]
    assert records(save("\ufeff")) == []


@pytest.mark.parametrize("suffix", PACKERS)
def test_concatenated_members(save, suffix):
    packed = b"".join(map(PACKERS[suffix], [b"a\nb", b"", b"c\nd\n"]))
    assert values(save(packed, f"in.{suffix}"), split_size=3) == ["a", "bc", "d"]
    assert values(save(b"", f"empty.{suffix}")) == []
    with pytest.raises(JobError, match=rf"cut\.{suffix}: it is damaged, truncated"):
        values(save(packed[:-3], f"cut.{suffix}"), reading=FOR_COMMAND)
    with pytest.raises(JobError, match="it is damaged"):
        values(save(packed + b"?" + packed[1:], f"damaged.{suffix}"))
    with pytest.raises(JobError, match=rf"plain\.{suffix}: .* or not \w+ data"):
        values(save("no more than text\n", f"plain.{suffix}"))


@pytest.mark.parametrize("suffix", PACKERS)
def test_chunks_are_bounded_whatever_the_ratio(save, suffix):
    path = save(PACKERS[suffix](b"line\n" * 40_000), f"in.{suffix}")
    sizes = [len(chunk.lines()) for chunk in chunks(path, chunk_bytes=10_000)]
    assert sum(sizes) == 200_000
    assert max(sizes) <= 10_005


def test_other_encodings(save):
    path = save(b"tea\ncaf\xe9\ncaf\xe8\n")
    with pytest.raises(JobError, match=r"input, offset 4: byte 0xe9 .*`encoding`"):
        values(path)
    assert values(path, encoding="latin-1", split_size=2) == ["tea", "café", "cafè"]
    assert [chunk.lines() for chunk in chunks(path, reading=FOR_COMMAND)] == [path.read_bytes()]
    wide = save(gzip.compress("é\r\n\u0a0a\n".encode("utf-16")), "wide.gz")
    assert values(wide, encoding="utf-16", chunk_bytes=3) == ["é", "\u0a0a"]
    with pytest.raises(JobError, match="not in the input's `encoding`, ascii"):
        values(path, encoding="ascii")
    with pytest.raises(JobError, match="'klingon' is not a text encoding"):
        values(path, encoding="klingon")


def test_undecodable_lines_can_be_set_aside(save):
    bad = []
    assert records(save(b"a\n\xe9\nb\nc\n\xff"), reject=bad.append) == [
        (0, "a"),
        (4, "b"),
        (6, "c"),
    ]
    assert [(record.position, record.data) for record in bad] == [(2, b"\xe9"), (8, b"\xff")]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("some words\n".encode("utf-16"), "encoding: utf-16`"),
        ("some words\n".encode("utf-16-le"), "encoding: utf-16-le"),
        (gzip.compress(b"words"), "rename it to end in .gz"),
    ],
    ids=["utf-16", "utf-16-le", "gzip"],
)
def test_other_kinds_of_file_are_named(save, content, advice):
    with pytest.raises(JobError, match=advice):
        values(save(content), reject=print)


@pytest.mark.parametrize("format", ["text", "csv", "jsonl"])
def test_parquet_is_named(tmp_path, format):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "in")
    with pytest.raises(JobError, match="set `format: parquet`"):
        values(tmp_path, format=format)


@pytest.mark.parametrize("buffer", [1, 7, 1000])
def test_the_limit_on_a_line_is_exact(save, buffer):
    options = {"max_record_size": 10, "chunk_bytes": buffer}
    assert values(save("a\r\n0123456789\r\nb"), **options) == ["a", "0123456789", "b"]
    with pytest.raises(JobError, match=r"offset 2: a line is longer than maxRecordSize \(10 B\)"):
        values(save("a\n0123456789x\nb"), **options)


def test_an_endless_line_is_refused_without_reading_it_all():
    with pytest.raises(MalformedError):
        list(line_blocks(iter(lambda: b"x" * 100, None), limit=1000))


def test_a_child_s_output_is_split_like_a_file():
    blocks = line_blocks([b"a\r", b"\nb\r", b"c\n\n\xff"], limit=100)
    lines = [line for block in blocks for line in split_lines(block.data).to_pylist()]
    assert lines == [b"a", b"b", b"c", b"", b"\xff"]


def test_whole_files(save, tmp_path):
    save(b"\xff\n", "a"), save(b"", "b"), save(gzip.compress(b"packed"), "c.gz")
    names = [str(tmp_path / name) for name in ("a", "b", "c.gz")]
    found = records(tmp_path, format="wholefile", split_size=1)
    assert found == list(zip(names, [b"\xff\n", b"", b"packed"], strict=True))
    assert values(tmp_path / "a", format="wholefile", encoding="latin-1") == ["ÿ\n"]
    streamed = list(
        chunks(names[2], format="wholefile", reading=FOR_COMMAND, chunk_bytes=4, max_record_size=5)
    )
    assert [(len(chunk), *chunk.values()) for chunk in streamed] == [(1, b"pack"), (0, b"ed")]
    with pytest.raises(
        JobError, match=r"c\.gz: the decompressed file is longer than maxRecordSize"
    ):
        values(tmp_path, format="wholefile", max_record_size=5)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("hadoop-concat/concat.gz", 6),
        ("hadoop-concat/concat.bz2", 6),
        ("hadoop-concat/test*.gz", 2 * 84),
        ("hadoop-concat/test*.bz2", 2 * 84),
        ("hadoop-linereader/blockEndingInCR.txt.bz2", 41052),
        ("hadoop-linereader/blockEndingInCRThenLF.txt.bz2", 41052),
        ("hadoop-linereader/recordSpanningMultipleSplits.txt", 4),
        ("hadoop-linereader/recordSpanningMultipleSplits.txt.bz2", 4),
        ("hadoop-linereader/testBOM.txt", 2),
    ],
)
def test_hadoop_s_own_files(public_data, name, count):
    lines = values(public_data / name, split_size=10)
    assert len(lines) == count
    assert not lines[0].startswith("\ufeff")


@pytest.mark.parametrize("format", ["text", "csv", "jsonl"])
@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_an_archive_is_refused(save, tmp_path, format, suffix):
    path = tmp_path / f"in.{suffix}"
    with tarfile.open(path, "w:" + suffix[4:]) as archive:
        archive.add(save("a,b\n1,2\n"), "a.csv")
    for reading in ({}, FOR_COMMAND):
        with pytest.raises(JobError, match="it is a tar archive"):
            values(path, format=format, reading=reading)


def test_only_a_real_orc_or_avro_file_is_called_one(save, tmp_path):
    pyarrow.orc.write_table(pa.table({"a": [1]}), tmp_path / "orc")
    with pytest.raises(JobError, match="it is an ORC file"):
        values(tmp_path / "orc")
    with pytest.raises(JobError, match="it is an Avro file"):
        values(save(b"Obj\x01\x04\x14avro.codec\x08null"))
    assert values(save("ORCL\x011\n")) + values(save("Obj\x012")) == ["ORCL\x011", "Obj\x012"]


def test_a_line_that_cannot_fit_in_the_slot_is_refused_with_the_memory_that_it_needs(save):
    path = save("a\n" + "é" * 9 * 2**20 + "\nb\n")
    with pytest.raises(JobError, match=r"offset 2: .*slot of 64 MiB.*slotMemory` of 272 MiB"):
        values(path, reading={"memory": 2**26})
    assert list(map(len, values(path))) == [1, 9 * 2**20, 1]
