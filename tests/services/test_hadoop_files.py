"""SequenceFiles and packed text, as Hadoop itself writes them."""

import subprocess
from pathlib import Path

import pyspark
import pytest

from tests.formats.helpers import chunks, records, values
from tests.testbed.tools import QUICK_START, java_command

CODECS = ("default", "gzip", "bzip2", "snappy", "lz4")
"""Hadoop needs its native library for zstd, which only the public files cover."""
WRITABLES = {
    "NullWritable": lambda n: None,
    "BooleanWritable": lambda n: n % 2 == 1,
    "ByteWritable": lambda n: n - 64,
    "ShortWritable": lambda n: -n * 200,
    "IntWritable": lambda n: -n << 20,
    "FloatWritable": lambda n: n / 4,
    "DoubleWritable": lambda n: n / 3,
    "VIntWritable": lambda n: -4 * n,
    "VLongWritable": lambda n: (-1) ** n << (n // 2),
    "BytesWritable": bytes,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hadoop-files")
    source = Path(__file__).with_name("WriteSequenceFiles.java")
    (lz4,) = Path(pyspark.__file__).parent.glob("jars/lz4-java-*.jar")  # Hadoop leaves it out.
    arguments = f"file://{folder}", ",".join(CODECS)
    command = java_command(str(source), *arguments, conf=lz4, options=QUICK_START)
    subprocess.run(command, check=True)
    return folder


def lines(count):
    return [f"{n}é{'x' * (n % 200)}" for n in range(count)]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("NONE", 500_000),
        *((f"BLOCK-{codec}", 50_000) for codec in CODECS),
        *((f"RECORD-{codec}", 1_000) for codec in CODECS),
    ],
)
def test_each_record_is_read_once(folder, name, count):
    path, expected = folder / name, list(enumerate(lines(count)))
    for size in (None, path.stat().st_size // 37):
        assert records(path, format="sequencefile", split_size=size) == expected


@pytest.mark.parametrize("name", WRITABLES)
def test_writables(folder, name):
    expected = list(map(WRITABLES[name], range(126)))
    assert repr(values(folder / name, format="sequencefile")) == repr(expected)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("NullWritable", b"1\t(null)"),
        ("BooleanWritable", b"1\ttrue"),
        ("FloatWritable", b"1\t0.25"),
        ("DoubleWritable", b"1\t0.3333333333333333"),
        ("BytesWritable", b"1\t00"),
    ],
)
def test_what_a_command_is_sent(folder, name, line):
    (chunk,) = chunks(
        folder / name, format="sequencefile", reading={"for_command": True}, hexBytes=True
    )
    assert chunk.lines().splitlines()[1] == line


@pytest.mark.parametrize("codec", CODECS)
def test_text(folder, codec):
    assert values(folder / f"text-{codec}.*") == lines(50_000)
