"""Arrow's own count of its peak shows whether a file is decoded within the budget."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.formats import passes
from podreduce.formats.parquet import row_groups
from podreduce.formats.parquet.pages import read_pages
from podreduce.model.errors import JobError
from podreduce.model.quantity import MIB
from podreduce.storage.urls import Url
from tests.formats.helpers import chunks

SMALL_SLOT = {"memory": 112 * MIB}
"""It leaves 32 MiB beside the interpreter."""
DOCUMENT = "lorem ipsum " * 4000
MEASURE = f"""
import sys, pyarrow as pa
from tests.formats.helpers import chunks
rows = sum(map(len, chunks(sys.argv[1], format="parquet", reading={SMALL_SLOT})))
print([rows, pa.default_memory_pool().max_memory()])
"""


def floats(count):
    return {f"c{n}": np.random.default_rng(n).random(40_000) for n in range(count)}


def after_empty_lists(empty, full, length):
    offsets = np.append(np.zeros(empty), np.arange(full + 1) * length).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, np.zeros(full * length, np.int64))


SMALL_PAGES = {"write_batch_size": 8, "use_dictionary": False}
FILES = {
    "wide": lambda: (floats(150), {}),
    "wide struct": lambda: ({"s": pa.table(floats(150)).to_struct_array()}, {}),
    "sparse": lambda: ({f"c{n}": pa.nulls(100_000, pa.float64()) for n in range(150)}, {}),
    "growing": lambda: ({"t": [None] * 50_000 + [DOCUMENT] * 2000}, SMALL_PAGES),
    "growing lists": lambda: ({"t": [[]] * 200_000 + [[DOCUMENT] * 2] * 1000}, SMALL_PAGES),
    "long lists": lambda: ({"t": after_empty_lists(100_000, 20, 400_000)}, {}),
    "long entry": lambda: ({"t": [{"d": "a"}] * 50_000 + [{"d": DOCUMENT * 8}] * 200}, {}),
    "long entry in lists": lambda: ({"t": [[]] * 9000 + [["a"], [DOCUMENT * 8]] * 200}, {}),
    "dictionary": lambda: ({"t": [*map(str, range(5000))] * 10 + [DOCUMENT] * 2000}, {}),
    "nested dictionary": lambda: ({"t": [{"d": "a"}] * 50_000 + [{"d": DOCUMENT}] * 2000}, {}),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_row_group_far_larger_than_the_slot_is_read_within_it(tmp_path, kind):
    columns, options = FILES[kind]()
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "in", compression="zstd", **options)
    output = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "in"])
    rows, peak = json.loads(output)
    assert rows == len(table)
    assert peak < 32 * MIB < table.nbytes


@pytest.mark.parametrize("is_remote", [False, True])
def test_columns_that_are_read_in_passes_come_together_again(tmp_path, monkeypatch, is_remote):
    if is_remote:
        monkeypatch.setattr(row_groups, "parse", lambda url: Url("s3", "bucket", url))
    rows = np.arange(40_000)
    fields = floats(20) | {"list": [[str(n)] for n in rows]} | {"last": rows}
    inner = pa.StructArray.from_arrays(fields.values(), list(fields), mask=pa.array(rows % 7 == 0))
    table = pa.table({"text": ["a", "b"] * 20_000, "s": inner, **floats(10)})
    pq.write_table(table, tmp_path / "in")
    spilled, spill = [], passes._spilled
    monkeypatch.setattr(passes, "_spilled", lambda *given: spilled.append(1) or spill(*given))
    read = [chunk.batch() for chunk in chunks(tmp_path, format="parquet", reading=SMALL_SLOT)]
    assert pa.Table.from_batches(read).equals(table)
    assert len(spilled) > 2


def test_a_page_that_cannot_fit_is_refused_with_the_memory_that_it_needs(tmp_path):
    table = pa.table({"n": range(1000), "blob": [DOCUMENT] * 1000})
    pq.write_table(table, tmp_path / "in", use_dictionary=False)
    with pytest.raises(JobError, match=r"column 'blob' .* needs a slot of 1[23]\d(\.\d)? MiB"):
        list(chunks(tmp_path, format="parquet", reading=SMALL_SLOT))
    assert sum(map(len, chunks(tmp_path, format="parquet", reading={"memory": 256 * MIB}))) == 1000
    assert next(chunks(tmp_path, format="parquet", reading=SMALL_SLOT, columns=["n"]))


def test_the_page_headers_of_every_writer_add_up_to_its_footer(public_data):
    for path in public_data.glob("parquet-testing/*.parquet"):
        if path.stem == "incorrect_map_schema":
            continue
        footer = pq.read_metadata(path)
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        with path.open("rb") as stream:
            for chunk in (g.column(n) for g in groups if g.num_rows for n in range(g.num_columns)):
                pages = [page for page in read_pages(stream, chunk) if not page.is_dictionary]
                assert sum(page.values for page in pages) == chunk.num_values, path


def test_a_value_that_cannot_fit_is_refused_before_it_is_decoded(tmp_path):
    pq.write_table(pa.table({"blob": ["x" * 12 * MIB]}), tmp_path / "in")
    with pytest.raises(JobError, match=r"a value of column 'blob' is longer .*slotMemory"):
        next(chunks(tmp_path, format="parquet", reading=SMALL_SLOT))
