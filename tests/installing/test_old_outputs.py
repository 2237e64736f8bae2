"""The last release writes every kind of output that it can, and today's code takes it over."""

import pytest

from tests.installing.conftest import run
from tests.release.old_outputs import SALES, assert_is_still_usable, write_job

OF_LINES = ("none", "gzip", "bzip2", "zstd", "lz4", "xz")
COMPRESSIONS = dict.fromkeys(("text", "csv", "jsonl"), OF_LINES)
COMPRESSIONS["parquet"] = ("none", "snappy", "gzip", "zstd", "lz4")
NAMED_FIELDS = {"columns": SALES.column_names}
OUTPUTS = [
    {"format": name, "compression": compression}
    for name, compressions in COMPRESSIONS.items()
    for compression in compressions
]
OUTPUTS += [
    {"format": name, "partitionBy": columns, **(NAMED_FIELDS if name == "text" else {})}
    for name in COMPRESSIONS
    for columns in (["day", "shop"], ["paid", "at"], ["price", "share"])
]


@pytest.mark.parametrize("output", OUTPUTS, ids=lambda output: str([*output.values()][:2]))
def test_it_opens_and_can_be_appended_to_and_overwritten(released, tmp_path, output):
    write_job(tmp_path, **output)
    run(released, "run", "job.yaml", cwd=tmp_path)
    assert_is_still_usable(tmp_path, run(released, "cat", "out", cwd=tmp_path), **output)
