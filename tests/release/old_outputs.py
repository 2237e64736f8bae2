"""A job that the last release ran, and what today's commands must be able to do with its output."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from tests.in_process import run_command

ROWS = 6
SALES = pa.table(
    {
        "id": pa.array(range(ROWS), pa.int32()),
        "day": [date(2026, 1, 1 + number % 2) for number in range(ROWS)],
        "shop": ["a/b", "é 1", None] * 2,
        "note": ['"Quoted", text', "plain"] * 3,
        "price": pa.array([Decimal("1.50"), Decimal("-200.25")] * 3, pa.decimal128(9, 2)),
        "share": pa.array([0.5, 0.25, None] * 2, pa.float32()),
        "paid": [True, False] * 3,
        "at": pa.array([datetime(2026, 1, 1, 12, tzinfo=UTC)] * ROWS, pa.timestamp("ms", "UTC")),
    }
)
CODE = """
import podreduce

def mapper(position, row):
    podreduce.counters["sales seen"] += 1
    yield row["id"], row

def reducer(key, rows):
    yield None, rows[0]
"""


def write_job(folder, **output):
    """`job.yaml`, which turns `sales` into `out`."""
    pq.write_table(SALES, folder / "sales")
    spec = {
        "inputs": [{"path": "sales", "format": "parquet"}],
        "output": {"path": "out", **output},
        "code": CODE,
        "steps": [{"reducers": 2}],
    }
    manifest = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob", "spec": spec}
    (folder / "job.yaml").write_text(json.dumps(manifest))


def assert_is_still_usable(folder, printed_by_the_release, **output):
    def podreduce(*arguments):
        done = run_command(arguments, folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(printed):
        return sorted(line for line in printed.splitlines() if not line.startswith("id,"))

    expected = rows(printed_by_the_release)
    assert len(expected) == ROWS
    assert podreduce("cat", "out") == printed_by_the_release

    podreduce("report", "out", "page.html")
    page = (folder / "page.html").read_text()
    history = json.loads((folder / "out/_history.json").read_text())
    assert page.count('class="bar ') == history["attempts"] > 0
    assert "sales seen" in page

    source = ("--input", "out", "--input-format", output["format"])
    (folder / "copy.py").write_text("def mapper(position, record):\n    yield 'record', None\n")
    podreduce("run", "copy.py", *source, "--output", "copy")
    assert podreduce("cat", "copy") == "record\n" * ROWS

    write_job(folder, **output, append=True)
    podreduce("run", "job.yaml")
    assert rows(podreduce("cat", "out")) == sorted(expected * 2)
    assert len({pq.read_schema(part) for part in folder.glob("out/**/*.parquet")}) <= 1

    write_job(folder, **output, overwrite=True)
    podreduce("run", "job.yaml")
    assert rows(podreduce("cat", "out")) == expected
    assert not list(folder.glob(".podreduce*"))
