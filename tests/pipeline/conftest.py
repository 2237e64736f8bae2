import sys
import textwrap
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.conftest import podreduce as command  # noqa: F401

ORDERS = {"id": [1, 2, 3, 4], "country": ["de", "fr", "de", None], "note": ["1", "2", "3", "n/a"]}
ITEMS = {"order_id": [1, 1, 2, 3, 9], "price": [5, 7, 11, 13, 17], "note": list("abcde")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, with two small tables. Modules that a test imports from it go again."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(ORDERS), "orders.parquet")
    pq.write_table(pa.table(ITEMS), "items.parquet")
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def rows_in(folder):
    return sorted(pq.read_table(folder).to_pylist(), key=str)
